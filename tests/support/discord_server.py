"""A local server that speaks Discord's gateway and REST API, and enforces its documented limits.

Everything is kept per application, so tests that share the server do not meet.
"""

import asyncio
import json
import math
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
    Refuse,
    snowflake,
)
from tests.support.discord_routes import ROUTES, Rejected, refusal

GLOBAL_PER_SECOND = 50
CHANNEL_LIMIT, CHANNEL_SECONDS = 5, 1.0  # Discord's window is undocumented, and longer.
IN_FLIGHT_SECONDS = 0.5  # An injected global limit spares requests that are on their way.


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
        for (method, path), handler in ROUTES.items():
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
                raise refusal(fault)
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
            raise refusal(Refuse(429, True, end - now))
        while recent and recent[0] <= now - 1:
            recent.popleft()
        if len(recent) >= GLOBAL_PER_SECOND:
            raise refusal(Refuse(429, True, recent[0] + 1 - now))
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
            raise refusal(Refuse(429, False, end - now))


def _response(status, result, headers):
    if result is None:
        return web.Response(status=status, headers=headers)
    if status == 429:
        headers["Retry-After"] = str(math.ceil(result["retry_after"]))
        headers |= {"X-RateLimit-Global": "true"} if result["global"] else {}
    # discord.py parses only a content type with no charset.
    headers["Content-Type"] = "application/json"
    return web.Response(status=status, body=json.dumps(result).encode(), headers=headers)
