"""What each route of Discord's REST API does to an application, and what it rejects."""

import re
import time

from tests.support.discord_application import Post, Refuse, person, snowflake

NONCE_SECONDS = 120
_EPHEMERAL = 1 << 6


class Rejected(Exception):
    def __init__(self, status, code, message, **more):
        self.status, self.body = status, {"code": code, "message": message} | more


def refusal(fault):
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
        raise refusal(Refuse(404))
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
        raise refusal(Refuse(403))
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
    _check_content(post.body | body)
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
ROUTES = {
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
