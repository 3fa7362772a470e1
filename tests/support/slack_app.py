"""One Slack app in a workspace of its own: the Web API's methods, and what members can do.

The app is installed from the manifest in the manual, so it has only those scopes and events.
"""

import itertools
import json
import re
import time
from collections import defaultdict, deque
from pathlib import Path

from ruamel.yaml import YAML

_MANUAL = (Path(__file__).parents[2] / "docs" / "slack.md").read_text()
MANIFEST = YAML(typ="safe").load(re.search(r"(?s)```yaml\n(.*?)```", _MANUAL)[1])

_ids = itertools.count(1000)
_KINDS = {"public_channel": "channels", "private_channel": "groups", "im": "im"}
_ELEMENTS = {"text": "text", "link": "url", "broadcast": "range", "usergroup": "usergroup_id"}


class Rejected(Exception):
    def __init__(self, error, status=200, retry_after=None, **more):
        self.body, self.status = {"ok": False, "error": error} | more, status
        self.headers = {"Retry-After": str(retry_after)} if retry_after else {}


def new_id(letter):
    return f"{letter}0{next(_ids)}AB"


def escaped(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def elements_of(post):
    parts = (part for block in post["blocks"] for part in block["elements"])
    return [one for part in parts for one in part.get("elements", ())]


def shown(post):
    """Its words, with the address of each link behind its label."""

    def written(one):
        address = f" ({one['url']})" if one.get("url", one.get("text")) != one.get("text") else ""
        return one.get("text", "") + address

    return "\n".join("".join(map(written, p["elements"])) for p in post["blocks"][0]["elements"])


class SlackApp:
    def __init__(self, url):
        self.url, self.id, self.team, self.bot_id = url, new_id("A"), new_id("T"), new_id("B")
        self.token, self.app_token = f"xoxb-fake-{self.id}", f"xapp-1-fake-{self.id}"
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.users, self.channels, self.files = {}, {}, {}
        self.user = self.person("helper", is_bot=True)
        self.channel = self.new_channel()
        self.posts, self.pings, self.unfurled, self.refusals, self.calls = [], [], [], [], []
        self.failures = defaultdict(deque)
        """By method: a `Rejected`, or "lost" to carry the call out and cut the connection."""
        self.sockets, self.unsent, self.sent, self.acknowledged = [], deque(), {}, set()
        self._made_at, self._last_ts = defaultdict(list), 0

    # What people do.

    def person(self, name="alice", **fields):
        id = new_id("U")
        self.users[id] = {"id": id, "team_id": self.team, "profile": {"display_name": name}}
        self.users[id] |= fields
        return id

    def new_channel(self, kind="public_channel", *, with_bot=True):
        id = new_id("D" if kind == "im" else "C")
        self.channels[id] = {"kind": kind, "members": {self.user} if with_bot else set()}
        self.channels[id]["messages"] = []
        return id

    def dm_of(self, user):
        for id, one in list(self.channels.items()):
            if one["kind"] == "im" and user in one["members"]:
                return id
        self.channels[id := self.new_channel("im")]["members"].add(user)
        return id

    def join(self, user):
        self.channels[self.channel]["members"].add(user)
        self._event("member_joined_channel", self.channel, user=user, channel=self.channel)
        self.write(user, f"<@{user}> has joined the channel", subtype="channel_join")

    def leave(self, user):
        self.channels[self.channel]["members"].remove(user)
        self._event("member_left_channel", self.channel, user=user, channel=self.channel)

    def write(self, user, text, channel=None, *, under=None, **fields):
        """`text` is as Slack passes it on, with mentions as ids."""
        channel = channel or self.channel
        message = {"type": "message", "user": user, "text": text, "ts": self._ts()} | fields
        if under:
            root = self._message(channel, under, "thread_not_found")
            root |= {"thread_ts": under, "latest_reply": message["ts"]}
            message |= {"thread_ts": under, "parent_user_id": root["user"]}
        self.channels[channel]["messages"].append(message)
        self._message_event(channel, **message)
        return message

    def edit(self, message, channel=None, **fields):
        before = dict(message)
        message |= fields
        changed = {"subtype": "message_changed", "message": message, "previous_message": before}
        self._message_event(channel or self.channel, ts=self._ts(), **changed)

    def delete(self, message, channel=None):
        self.channels[channel or self.channel]["messages"].remove(message)
        deleted = {"subtype": "message_deleted", "deleted_ts": message["ts"]}
        self._message_event(channel or self.channel, ts=self._ts(), **deleted)

    def react(self, user, ts, name, *, remove=False):
        item = {"type": "message", "channel": self.channel, "ts": ts}
        more = {
            "reaction": name,
            "item": item,
            "item_user": self._message(self.channel, ts)["user"],
        }
        self._event(f"reaction_{'removed' if remove else 'added'}", self.channel, user=user, **more)

    def press(self, user, post, label=None):
        buttons = post["blocks"][-1]["elements"]
        button = next(one for one in buttons if label in (None, one["text"]["text"]))
        payload = {"type": "block_actions", "user": {"id": user}, "message": post}
        payload |= {"channel": {"id": post["channel"]}, "team": {"id": self.team}}
        self._send("interactive", payload | {"actions": [button | {"action_ts": self._ts()}]})

    def type_command(self, user, line, channel):
        command, _, text = line.partition(" ")
        assert command in [one["command"] for one in MANIFEST["features"]["slash_commands"]]
        payload = {"command": command, "text": text, "user_id": user, "channel_id": channel}
        self._send("slash_commands", payload | {"trigger_id": self._ts(), "team_id": self.team})

    def file(self, name, content):
        self.files[id := new_id("F")] = content
        return {
            "id": id,
            "name": name,
            "size": len(content),
            "url_private": f"{self.url}/files/{id}",
        }

    def retry(self, envelope):
        """Slack delivers an event again under a new envelope id."""
        self._send(envelope["type"], envelope["payload"], envelope["retry_attempt"] + 1)

    def announce_refresh(self):
        self.unsent.append({"type": "disconnect", "reason": "warning"})

    # The Web API.

    def auth_test(self):
        team = {"team_id": self.team, "team": "Club", "url": "https://club.slack.example/"}
        return team | {"user_id": self.user, "bot_id": self.bot_id}

    def bots_info(self, bot):
        self._require("users:read")
        return {"bot": {"id": bot, "app_id": self.id}}

    def users_info(self, user):
        self._require("users:read")
        if user not in self.users:
            raise Rejected("user_not_found")
        return {"user": self.users[user]}

    def users_conversations(self, types, exclude_archived=None, **page):
        self._require(f"{_KINDS[types]}:read")
        own = [id for id, c in list(self.channels.items()) if self.user in c["members"]]
        found = [self._info(id) for id in own if self.channels[id]["kind"] == types]
        return _page("channels", found, **page)

    def conversations_info(self, channel):
        self._channel(channel, "read", as_member=False)
        return {"channel": self._info(channel)}

    def conversations_members(self, channel, **page):
        members = self._channel(channel, "read", as_member=False)["members"]
        return _page("members", sorted(members), **page)

    def conversations_open(self, users):
        self._require("im:write")
        if users not in self.users:
            raise Rejected("user_not_found")
        return {"channel": {"id": self.dm_of(users)}}

    def conversations_history(self, channel, **more):
        every = self._channel(channel, "history")["messages"]
        self._limit("history", 50, 60)
        return _read(
            [one for one in every if one.get("thread_ts", one["ts"]) == one["ts"]][::-1], **more
        )

    def conversations_replies(self, channel, ts, **more):
        every = self._channel(channel, "history")["messages"]
        self._limit("replies", 50, 60)
        first = self._message(channel, ts, "thread_not_found")
        replies = [one for one in every if one.get("thread_ts") == ts and one is not first]
        answer = _read(replies, **more)
        first = _read([first], include_all_metadata=more.get("include_all_metadata"))["messages"]
        return answer | {"messages": first + answer["messages"]}

    def chat_postMessage(self, channel, thread_ts=None, metadata=None, **content):  # noqa: N802
        self._writable(channel)
        if thread_ts and self._message(channel, thread_ts).get("thread_ts", thread_ts) != thread_ts:
            raise Rejected("invalid_thread_ts")
        self._limit(channel, 2, 1)  # One a second, with room for a short burst.
        fields = self._checked(**content) | {"bot_id": self.bot_id}
        if metadata and re.fullmatch(r"[\w-]+", metadata["event_type"]):
            fields["metadata"] = metadata
        post = self.write(self.user, fields.pop("text"), channel, under=thread_ts, **fields)
        post["channel"] = channel
        self.posts.append(post)
        return {"ts": post["ts"], "channel": channel}

    def chat_postEphemeral(self, channel, user, thread_ts=None, **content):  # noqa: N802
        if user not in self._writable(channel)["members"]:
            raise Rejected("user_not_in_channel")
        # Such a message is never unfurled.
        fields = self._checked(**content, unfurl_links=False, unfurl_media=False)
        self.posts.append(fields | {"ts": "", "channel": channel, "only_for": user})
        return {"message_ts": self._ts()}

    def chat_update(self, channel, ts, text, blocks, parse="client", link_names=False):
        self._writable(channel)
        post = self._message(channel, ts)
        if post["user"] != self.user:
            raise Rejected("cant_update_message")
        if len(text.encode()) > 4000:
            raise Rejected("msg_too_long")
        self._limit("update", 50, 60)
        self.edit(post, channel, **self._checked(text, blocks, parse, link_names))
        return {"ts": ts}

    def chat_delete(self, channel, ts):
        self._writable(channel)
        self.posts.remove(post := self._message(channel, ts))
        self.delete(post, channel)
        return {"ts": ts}

    def _checked(self, text, blocks, parse=None, link_names=False, **flags):
        """Notes whom the message pings, and which addresses Slack would fetch for it."""
        post = {"text": text, "blocks": blocks}
        parts = [part for block in blocks for part in block["elements"]]
        buttons = [one for one in parts if one["type"] == "button"]
        elements = elements_of(post)
        if (
            not all(block["elements"] for block in blocks)
            or not all(part["elements"] for part in parts if part not in buttons)
            or not all(one.get(_ELEMENTS.get(one["type"])) for one in elements)
            or any(len(one.get("url", "")) > 3000 for one in elements)
            or any(not 0 < len(one["text"]["text"]) <= 75 for one in buttons)
            or len({one["action_id"] for one in buttons}) < len(buttons)
        ):
            raise Rejected("invalid_blocks")
        self.pings += re.findall(r"<[!@][^<>]*>", text)
        self.pings += re.findall(r"@\w+", text) if link_names or parse == "full" else []
        self.pings += [one[_ELEMENTS[one["type"]]] for one in elements if "text" not in one]
        if not (flags.get("unfurl_links") is False and flags.get("unfurl_media") is False):
            self.unfurled += re.findall(r"(?:https?://|www\.)\S+", json.dumps(post))
        return post

    def _require(self, scope):
        if scope not in self.scopes:
            raise Rejected("missing_scope", needed=scope)

    def _limit(self, key, most, seconds):
        now = time.monotonic()
        if sum(at > now - seconds for at in self._made_at[key]) >= most:
            raise Rejected("ratelimited", 429, retry_after=seconds)
        self._made_at[key].append(now)

    def _writable(self, id):
        self._require("chat:write")
        return self._channel(id)

    def _channel(self, id, scope=None, *, as_member=True):
        found = self.channels.get(id)
        is_in = found and self.user in found["members"]
        if not (is_in or (found and found["kind"] == "public_channel")):
            raise Rejected("channel_not_found")
        if scope:
            self._require(f"{_KINDS[found['kind']]}:{scope}")
        if as_member and not is_in:
            raise Rejected("not_in_channel")
        return found

    def _info(self, id):
        return {"id": id, "name": "club", "is_member": self.user in self.channels[id]["members"]}

    def _message(self, channel, ts, error="message_not_found"):
        for one in self.channels[channel]["messages"]:
            if one["ts"] == ts:
                return one
        raise Rejected(error)

    def _ts(self):
        self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06}"

    def _message_event(self, where, **fields):
        kind = _KINDS[self.channels[where]["kind"]]
        fields = {key: value for key, value in fields.items() if key != "metadata"}
        fields["channel_type"] = kind.removesuffix("s")
        self._event(
            f"message.{kind}", where, **fields | {"channel": where, "event_ts": fields["ts"]}
        )

    def _event(self, name, where, **fields):
        subscribed = MANIFEST["settings"]["event_subscriptions"]["bot_events"]
        if name in subscribed and self.user in self.channels[where]["members"]:
            event = {"type": name.partition(".")[0], "event_ts": self._ts()} | fields
            payload = {"type": "event_callback", "event_id": new_id("Ev"), "event": event}
            self._send("events_api", payload | {"authorizations": [{"team_id": self.team}]})

    def _send(self, kind, payload, attempt=0):
        """With no socket open, it is lost."""
        if self.sockets:
            envelope = {"type": kind, "envelope_id": new_id("E"), "retry_attempt": attempt}
            self.unsent.append(envelope | {"payload": json.loads(json.dumps(payload))})


def _page(key, found, limit=100, cursor=0):
    end = int(cursor) + min(int(limit), 999)
    more = {"next_cursor": str(end) if end < len(found) else ""}
    return {key: found[int(cursor) : end], "response_metadata": more}


def _read(found, oldest=0, latest="inf", inclusive=None, include_all_metadata=None, **page):
    def is_within(ts):
        return float(oldest) < float(ts) < float(latest) or (inclusive and ts in (oldest, latest))

    def as_read(one):
        if "metadata" not in one or include_all_metadata == "1":
            return one
        return one | {"metadata": {"event_type": one["metadata"]["event_type"]}}

    return _page("messages", [as_read(one) for one in found if is_within(one["ts"])], **page)
