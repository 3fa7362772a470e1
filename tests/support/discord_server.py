"""A local server that speaks Discord's gateway and REST API, and enforces its documented limits.

Everything is kept per application, so tests that share the server do not meet.
"""

import asyncio
import json
import math
import re
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from functools import partial

from aiohttp import web

from tests.support.discord_application import (
    MESSAGE_CONTENT,
    Application,
    Hold,
    Post,
    Refuse,
    person,
    snowflake,
)

GLOBAL_PER_SECOND = 50
CHANNEL_LIMIT, CHANNEL_SECONDS = 5, 1.0  # Discord's window is undocumented, and longer.
NONCE_SECONDS = 120
IN_FLIGHT_SECONDS = 0.5  # An injected global limit spares requests that are on their way.
_EPHEMERAL = 1 << 6


class Rejected(Exception):
    def __init__(self, status, code, message, **more):
        self.status, self.body = status, {"code": code, "message": message} | more


class Connection:
    """A session. It outlives a socket that is dropped, and keeps what was sent for a resume."""

    def __init__(self, socket):
        self.socket, self.intents, self.sent = socket, 0, []
        self.session_id, self.is_dropped = snowflake(), False

    async def dispatch(self, name, event):
        self.sent.append({"op": 0, "t": name, "s": len(self.sent) + 1, "d": event})
        if not self.is_dropped:
            with suppress(ConnectionError):
                await self.socket.send_json(self.sent[-1])

    async def drop(self, code):
        self.is_dropped = True
        await self.socket.close(code=code)

    async def resume(self, socket, sequence):
        self.socket, self.is_dropped = socket, False
        for packet in self.sent[sequence:]:
            await socket.send_json(packet)
        await self.dispatch("RESUMED", {})


class FakeDiscord:
    def __init__(self):
        self._applications, self._buckets, self._recent = {}, {}, defaultdict(deque)
        self._global_stops, self._files = {}, {}
        self.rejected_tokens = []

    @property
    def env(self):
        return {
            "DISCORD_API_BASE": f"http://{self._address}/api/v10",
            "DISCORD_GATEWAY_URL": f"ws://{self._address}/gateway",
        }

    def application(self, **options):
        app = Application(self._loop, **options)
        self._applications[app.id] = app
        return app

    def attachment(self, name, content):
        self._files[id := snowflake()] = content
        url = f"http://{self._address}/attachments/{id}"
        return {"id": id, "filename": name, "size": len(content), "url": url, "proxy_url": url}

    async def _file(self, request):
        content = self._files.get(request.match_info["id"])
        return web.Response(body=content, status=404 if content is None else 200)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        server = web.Application()
        server.router.add_get("/gateway", self._gateway)
        server.router.add_get("/attachments/{id}", self._file)
        for (method, path), handler in _ROUTES.items():
            server.router.add_route(method, f"/api/v10{path}", partial(self._serve, handler))
        self._runner = web.AppRunner(
            server, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self._address = f"127.0.0.1:{self._runner.addresses[0][1]}"

    def _find(self, matches):
        return next(filter(matches, list(self._applications.values())), None)

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        connection, app = Connection(socket), None
        try:
            async for frame in socket:
                packet = frame.json()
                if packet["op"] == 1:
                    await socket.send_json({"op": 11})
                elif packet["op"] == 2:
                    app = await self._identify(connection, packet["d"], request.host)
                elif packet["op"] == 6:
                    asked = packet["d"]
                    app = self._find(lambda app, asked=asked: app.token == asked["token"])
                    [connection] = [
                        c for c in app.connections if c.session_id == asked["session_id"]
                    ]
                    await connection.resume(socket, asked["seq"])
        finally:
            if app and connection.socket is socket and not connection.is_dropped:
                app.connections.remove(connection)
        return socket

    async def _identify(self, connection, identity, host):
        app = self._find(lambda app: app.token == identity["token"])
        if app is None:
            self.rejected_tokens.append(identity["token"])
            await connection.socket.close(code=4004)
            return None
        app.identifies += 1
        connection.intents = identity["intents"]
        if connection.intents & MESSAGE_CONTENT and not app.has_content_intent:
            await connection.socket.close(code=4014)
            return None
        ready = {"v": 10, "user": app.user, "session_id": connection.session_id}
        ready |= {"guilds": [{"id": app.guild_id, "unavailable": True}]}
        ready |= {"resume_gateway_url": f"ws://{host}/gateway"}
        await connection.dispatch("READY", ready | {"application": {"id": app.id, "flags": 0}})
        await connection.dispatch("GUILD_CREATE", app.guild())
        app.connections.append(connection)
        return app

    async def _serve(self, handler, request):
        path, name, headers = dict(request.match_info), handler.__name__, {"Via": "1.1 google"}
        body = await request.json() if request.can_read_body else dict(request.query)
        token = request.headers.get("Authorization", "").removeprefix("Bot ")
        if "token" in path:
            app = self._find(lambda app: path["token"] in app.interactions)
        elif not (app := self._find(lambda app: app.token == token)):
            self.rejected_tokens.append(token)
        if app is None:
            return _response(401, {"code": 0, "message": "401: Unauthorized"}, headers)
        fault = app.faults[name].popleft() if app.faults[name] else None
        try:
            if isinstance(fault, Refuse):
                if fault.is_global:
                    now = time.monotonic()
                    self._global_stops[app.id] = now + IN_FLIGHT_SECONDS, now + fault.retry_after
                raise _refusal(fault)
            if path.pop("app", app.id) != app.id:
                raise Rejected(403, 50001, "Missing Access")
            if "token" not in path:  # Interactions are outside the global limit.
                self._count_globally(app)
            if "channel" in path:
                self._count_in_bucket(name, path["channel"], headers)
            result = handler(app, body, **path)
            status = 204 if result is None else 200
        except Rejected as rejection:
            status, result = rejection.status, rejection.body
        app.requests.append((name, status))
        while isinstance(fault, Hold) and not fault.until.is_set():
            await asyncio.sleep(0.01)
        return _response(status, result, headers)

    def _count_globally(self, app):
        recent, now = self._recent[app.id], time.monotonic()
        start, end = self._global_stops.get(app.id, (0, 0))
        if start < now < end:
            raise _refusal(Refuse(429, True, end - now))
        while recent and recent[0] <= now - 1:
            recent.popleft()
        if len(recent) >= GLOBAL_PER_SECOND:
            raise _refusal(Refuse(429, True, recent[0] + 1 - now))
        recent.append(now)

    def _count_in_bucket(self, name, channel, headers):
        now = time.monotonic()
        end, used = self._buckets.get((name, channel), (0, 0))
        end, used = (end, used + 1) if now < end else (now + CHANNEL_SECONDS, 1)
        self._buckets[name, channel] = end, used
        headers["X-RateLimit-Bucket"] = name
        headers["X-RateLimit-Limit"] = str(CHANNEL_LIMIT)
        headers["X-RateLimit-Remaining"] = str(max(CHANNEL_LIMIT - used, 0))
        headers["X-RateLimit-Reset-After"] = f"{end - now + 0.001:.3f}"
        if used > CHANNEL_LIMIT:
            raise _refusal(Refuse(429, False, end - now))


def _response(status, result, headers):
    if result is None:
        return web.Response(status=status, headers=headers)
    if status == 429:
        headers["Retry-After"] = str(math.ceil(result["retry_after"]))
        headers |= {"X-RateLimit-Global": "true"} if result["global"] else {}
    # discord.py parses only a content type with no charset.
    headers["Content-Type"] = "application/json"
    return web.Response(status=status, body=json.dumps(result).encode(), headers=headers)


def _refusal(fault):
    if fault.status == 429:
        more = {"retry_after": fault.retry_after, "global": fault.is_global}
        return Rejected(429, 0, "You are being rate limited.", **more)
    known = {403: (50013, "Missing Permissions"), 404: (10003, "Unknown Channel")}
    return Rejected(fault.status, *known.get(fault.status, (0, "Something went wrong")))


def _require(condition):
    if not condition:
        raise Rejected(400, 50035, "Invalid Form Body")


def _check_content(body):
    if not body.get("content", "").strip():
        raise Rejected(400, 50006, "Cannot send an empty message")
    _require(len(body["content"].encode("utf-16-le")) <= 2 * 2000)


def _shown(app, post):
    return app.message(app.user, post.content, id=post.id, channel_id=post.channel_id)


def me(app, _body):
    return app.user


def application(app, _body):
    about = {"id": app.id, "name": "bot", "description": "", "icon": None, "owner": person()}
    return about | {"bot_public": True, "bot_require_code_grant": False, "verify_key": "0"}


def open_dm(app, body):
    recipient = str(body["recipient_id"])
    return {"id": app.dms[recipient], "type": 1, "recipients": [person(id=recipient)]}


def message(app, body, channel):
    if channel not in (app.channel, app.other_channel, app.thread, *app.dms.values(), *app.written):
        raise _refusal(Refuse(404))
    _check_content(body)
    for button in (one for row in body.get("components", ()) for one in row["components"]):
        _require(len(button["custom_id"]) <= 100 and len(button["label"]) <= 80)
    if "message_reference" in body and not app.can_read_history:
        raise Rejected(400, 160002, "Cannot reply without permission to read message history")
    if reference := body.get("message_reference"):  # Discord takes an id as a number too.
        reference["message_id"] = str(reference["message_id"])
    nonce = str(body.get("nonce", ""))
    _require(len(nonce) <= 25)
    post, sent_at = app.nonces.get(nonce, (None, 0))
    is_repeat = nonce and post and time.monotonic() < sent_at + NONCE_SECONDS
    if not (is_repeat and body.get("enforce_nonce")):
        post = Post(channel, body)
        app.nonces[nonce] = post, time.monotonic()
        app.posts.append(post)
    return _shown(app, post)


def history(app, query, channel):
    if not app.can_read_history:
        raise _refusal(Refuse(403))
    _require(int(query["limit"]) <= 100)
    earlier = [m for m in app.written[channel] if int(m["id"]) < int(query.get("before", 2**63))]
    page = earlier[::-1][: int(query["limit"])]
    return [{k: v for k, v in m.items() if k not in ("guild_id", "member")} for m in page]


def one_message(app, _body, channel, id):
    for found in app.written[channel]:
        if found["id"] == id:
            return found
    raise Rejected(404, 10008, "Unknown Message")


def member(app, _body, guild, id):
    if guild != app.guild_id or id not in app.members:
        raise Rejected(404, 10007, "Unknown Member")
    return app.member(id)


def edit_message(app, body, channel, id):
    post = next((post for post in app.posts if (post.channel_id, post.id) == (channel, id)), None)
    if post is None:
        raise Rejected(404, 10008, "Unknown Message")
    _check_content(body)
    post.earlier.append(post.content)
    post.body |= body
    return _shown(app, post)


def delete_message(app, _body, channel, id):
    if not any((post.channel_id, post.id) == (channel, id) for post in app.posts):
        raise Rejected(404, 10008, "Unknown Message")
    app.posts[:] = [post for post in app.posts if post.id != id]


def typing(app, _body, channel):
    app.typing.append(channel)


def defer(app, body, id, token):
    use = app.interactions[token]
    if use.is_acknowledged:
        raise Rejected(400, 40060, "Interaction has already been acknowledged.")
    if id != use.id or time.monotonic() > use.created_at + 3:
        raise Rejected(404, 10062, "Unknown interaction")
    _require(body["type"] in (4, 5, 6))
    use.is_acknowledged = True
    use.is_ephemeral = bool(body.get("data", {}).get("flags", 0) & _EPHEMERAL)
    if body["type"] == 4:
        edit_original(app, body["data"], token)
    return {"interaction": {"id": id, "type": 2, "response_message_loading": True}}


def _answerable(app, token):
    use = app.interactions[token]
    if not use.is_acknowledged:
        raise Rejected(404, 10015, "Unknown Webhook")
    if time.monotonic() > use.created_at + 15 * 60:
        raise Rejected(401, 50027, "Invalid Webhook Token")
    return use


def edit_original(app, body, token):
    use = _answerable(app, token)
    _check_content(body)
    if use.original is None:
        use.original = Post(use.channel_id, body, use.is_ephemeral)
        app.posts.append(use.original)
    use.original.body = body
    return _shown(app, use.original)


def follow_up(app, body, token):
    use = _answerable(app, token)
    _check_content(body)
    app.posts.append(Post(use.channel_id, body, bool(body.get("flags", 0) & _EPHEMERAL)))
    return _shown(app, app.posts[-1])


def list_commands(app, _body):
    return app.commands


def _check_command(node):
    _require(re.fullmatch(r"[-_a-z0-9]{1,32}", node["name"]))
    _require(1 <= len(node.get("description", "")) <= 100)
    _require(len(node.get("options", [])) <= 25 and len(node.get("choices", [])) <= 25)
    for option in node.get("options", []):
        _check_command(option)


def save_command(app, body):
    _check_command(body)
    added = {"id": snowflake(), "application_id": app.id, "version": snowflake(), "nsfw": False}
    everywhere = {"integration_types": [0, 1], "contexts": [0, 1, 2]}
    command = {"type": 1} | everywhere | added | body
    key = command["name"], command["type"]
    app.commands = [*(c for c in app.commands if (c["name"], c["type"]) != key), command]
    return command


def delete_command(app, _body, id):
    app.commands = [command for command in app.commands if command["id"] != id]


# Tests refer to a route by the name of its handler.
_ROUTES = {
    ("GET", "/users/@me"): me,
    ("GET", "/oauth2/applications/@me"): application,
    ("POST", "/users/@me/channels"): open_dm,
    ("POST", "/channels/{channel}/messages"): message,
    ("GET", "/channels/{channel}/messages"): history,
    ("GET", "/channels/{channel}/messages/{id}"): one_message,
    ("GET", "/guilds/{guild}/members/{id}"): member,
    ("PATCH", "/channels/{channel}/messages/{id}"): edit_message,
    ("DELETE", "/channels/{channel}/messages/{id}"): delete_message,
    ("POST", "/channels/{channel}/typing"): typing,
    ("POST", "/interactions/{id}/{token}/callback"): defer,
    ("PATCH", "/webhooks/{app}/{token}/messages/@original"): edit_original,
    ("POST", "/webhooks/{app}/{token}"): follow_up,
    ("GET", "/applications/{app}/commands"): list_commands,
    ("POST", "/applications/{app}/commands"): save_command,
    ("DELETE", "/applications/{app}/commands/{id}"): delete_command,
}
