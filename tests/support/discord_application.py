"""One application on the fake Discord: what users do to its bot, and what they get to see."""

import asyncio
import itertools
import re
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.waiting import wait_for

MESSAGE_CONTENT = 1 << 15
_NEEDS = {"GUILD_MEMBER_ADD": 1 << 1, "MESSAGE_REACTION_ADD": 1 << 10}
_INTENT_FOR = {"server": 1 << 9, "dm": 1 << 12}
_AT = "2026-01-01T00:00:00+00:00"
_MEMBER = {"roles": [], "joined_at": _AT, "flags": 0}
_ids = itertools.count()


def snowflake():
    """Like Discord's, it holds the time."""
    return str((time.time_ns() // 10**6 - 1_420_070_400_000) << 22 | next(_ids) % 2**22)


def person(name="alice", **fields):
    return {"id": snowflake(), "username": name, "discriminator": "0", "avatar": None} | fields


@dataclass
class Refuse:
    status: int
    is_global: bool = False
    retry_after: float = 0.2


@dataclass
class Hold:
    """The request takes effect, but its response waits until `until` is set."""

    until: threading.Event = field(default_factory=threading.Event)


@dataclass
class Post:
    """A message of the bot's, as users see it."""

    channel_id: str
    body: dict
    is_ephemeral: bool = False
    id: str = field(default_factory=snowflake)
    earlier: list = field(default_factory=list)
    """What it said before each edit."""
    created_at: float = field(default_factory=time.time)

    @property
    def content(self):
        return self.body["content"]

    @property
    def unfurls(self):
        return not self.body.get("flags", 0) & 1 << 2

    @property
    def pings(self):
        return self.body.get("allowed_mentions") != {"parse": []}


@dataclass
class Interaction:
    id: str
    token: str
    channel_id: str
    created_at: float = field(default_factory=time.monotonic)
    is_acknowledged: bool = False
    is_ephemeral: bool = False
    original: Post | None = None

    def expire(self):
        self.created_at -= 15 * 60


class Application:
    """Its bot is in one server, which has a forum, two channels and a thread in the first."""

    def __init__(self, loop, *, has_content_intent=True):
        self._loop, self.has_content_intent = loop, has_content_intent
        self.user = person("bot", bot=True)
        self.id, self.token = self.user["id"], f"fake.{snowflake()}.bot-token"
        self.guild_id, self.role_id = snowflake(), snowflake()
        self.channel, self.other_channel, self.thread = snowflake(), snowflake(), snowflake()
        self.forum, self._forum_posts = snowflake(), {}
        self.mention = f"<@{self.id}>"
        self.dms = defaultdict(snowflake)
        self.connections, self.identifies = [], 0
        self.can_read_history = True
        self.staff_role, self.roles_of = snowflake(), defaultdict(list)
        self.members = {}
        """The people in the server, by id."""
        self.commands, self.interactions = [], {}
        self.written = defaultdict(list)
        """What people have written, by channel."""
        self.posts, self.typing, self.nonces = [], [], {}
        self.requests = []
        """(name of the route, status)"""
        self.faults = defaultdict(deque)
        """By name of the route: what happens to the next requests."""

    def statuses(self, route=None):
        return [status for name, status in list(self.requests) if route in (name, None)]

    def texts(self, count):
        """Wait until the bot has posted this many messages that are no previews. Returns all."""

        def whole():
            return [post for post in self.posts if not post.content.endswith(" …")]

        wait_for(lambda: len(whole()) >= count, f"{count} messages on Discord")
        return [post.content for post in self.posts]

    def first_post(self):
        return wait_for(lambda: self.posts, "a message on Discord")[0].content

    def dm(self, user, content, **fields):
        return self._write(user, content, channel_id=self.dms[user["id"]], **fields)

    def say(self, user, content, *, channel=None, reply_to=None, **fields):
        """Write in the server. A reply here does not ping the message's author."""
        fields |= {"channel_id": channel or self.channel, "guild_id": self.guild_id}
        if reply_to:
            where = {"channel_id": reply_to.channel_id}
            fields |= {
                "type": 19,
                "message_reference": where | {"message_id": reply_to.id},
                "referenced_message": self.message(
                    self.user, reply_to.content, id=reply_to.id, **where
                ),
            }
        return self._write(user, content, member=self._roles(user), **fields)

    def use(self, user, path="fun utility chat", *, in_dm=False, fields=None, **options):
        """Use a slash command."""
        channel_id = self.dms[user["id"]] if in_dm else self.channel
        use = Interaction(snowflake(), f"fake-interaction-{snowflake()}", channel_id)
        self.interactions[use.token] = use
        nodes = [
            {"name": name, "value": value, "type": 5 if isinstance(value, bool) else 3}
            for name, value in options.items()
        ]
        top, *inner = path.split()
        for kind, name in enumerate(reversed(inner), 1):
            nodes = [{"name": name, "type": kind, "options": nodes}]
        event = {"id": use.id, "token": use.token, "type": 2, "version": 1}
        event |= {"application_id": self.id, "attachment_size_limit": 10**7}
        event["data"] = {"id": snowflake(), "name": top, "type": 1, "options": nodes}
        event["channel"] = {"id": channel_id, "type": 1 if in_dm else 0}
        member = {"guild_id": self.guild_id, "member": _MEMBER | {"user": user}}
        event["authorizing_integration_owners"] = {"0": "0" if in_dm else self.guild_id}
        place = {"user": user, "context": 1} if in_dm else member | {"context": 0}
        self.dispatch("INTERACTION_CREATE", event | place | (fields or {}))
        return use

    def drop(self, code, *missed):
        """Close the gateway's socket. The `missed` messages are written while it is away."""

        async def drop():
            [connection] = self.connections
            connection.is_dropped = True
            for message in missed:
                await connection.dispatch("MESSAGE_CREATE", message)
            await connection.drop(code)

        asyncio.run_coroutine_threadsafe(drop(), self._loop).result()

    def dispatch(self, name, event):
        async def to_all():
            for connection in list(self.connections):
                if _NEEDS.get(name, 0) & ~connection.intents:
                    continue
                if name != "MESSAGE_CREATE":
                    await connection.dispatch(name, event)
                elif connection.intents & _INTENT_FOR["server" if "guild_id" in event else "dm"]:
                    await connection.dispatch(name, self._as_seen(event, connection.intents))

        asyncio.run_coroutine_threadsafe(to_all(), self._loop).result()

    def message(self, author, content, **fields):
        named = re.findall(r"<@!?(\d+)>", content)
        return {
            "id": snowflake(),
            "type": 0,
            "author": author,
            "content": content,
            "timestamp": _AT,
            "edited_timestamp": None,
            "tts": False,
            "pinned": False,
            "mention_everyone": bool(re.search("@(everyone|here)", content)),
            "mentions": [self.user if one == self.id else person(id=one) for one in named],
            "mention_roles": re.findall(r"<@&(\d+)>", content),
            "attachments": [],
            "embeds": [],
        } | fields

    def member(self, id):
        return self._roles(self.members[id]) | {"user": self.members[id]}

    def _roles(self, user):
        return _MEMBER | {"roles": self.roles_of[user["id"]]}

    def join(self, user, **fields):
        self.members[user["id"]] = user
        now = {"joined_at": datetime.now(UTC).isoformat(), "guild_id": self.guild_id}
        self.dispatch("GUILD_MEMBER_ADD", self.member(user["id"]) | now | fields)

    def edit(self, message, content):
        message |= {"content": content, "edited_timestamp": _AT}
        self.dispatch("MESSAGE_UPDATE", message)

    def delete(self, message):
        self.written[message["channel_id"]].remove(message)
        self.dispatch("MESSAGE_DELETE", {k: message[k] for k in ("id", "channel_id", "guild_id")})

    def close_post(self, id):
        thread = self._forum_posts.pop(id)
        thread["thread_metadata"]["archived"] = True
        self.dispatch("THREAD_UPDATE", thread)

    def react(self, user, message_id, emoji, *, remove=False):
        event = {"user_id": user["id"], "channel_id": self.channel, "guild_id": self.guild_id}
        event |= {"message_id": message_id, "emoji": {"id": None, "name": emoji}, "type": 0}
        event |= {} if remove else {"member": self._roles(user) | {"user": user}}
        self.dispatch(f"MESSAGE_REACTION_{'REMOVE' if remove else 'ADD'}", event)

    def press(self, user, post, number=0):
        data = post.body["components"][0]["components"][number]["custom_id"]
        shown = self.message(self.user, post.content, id=post.id, channel_id=post.channel_id)
        fields = {"type": 3, "data": {"custom_id": data, "component_type": 2}, "message": shown}
        return self.use(user, fields=fields | {"member": self._roles(user) | {"user": user}})

    def open_forum_post(self, user, title, content, **fields):
        """Returns the id of the new thread, which its first message has too."""
        id, thread = snowflake(), self.guild()["threads"][0] | {"guild_id": self.guild_id}
        thread |= {"id": id, "name": title, "parent_id": self.forum, "owner_id": user["id"]}
        self._forum_posts[id] = thread
        self.dispatch("THREAD_CREATE", thread | {"newly_created": True})
        self.say(user, content, channel=id, id=id, **fields)
        return id

    def guild(self):
        channel = {"type": 0, "name": "general", "position": 0, "permission_overwrites": []}
        archive = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": _AT}
        thread = {"id": self.thread, "parent_id": self.channel, "owner_id": self.id, "type": 11}
        thread |= {"name": "aside", "message_count": 0, "member_count": 1}
        role = {"id": self.role_id, "name": "bot", "managed": True, "tags": {"bot_id": self.id}}
        staff = {"id": self.staff_role, "name": "staff", "permissions": str(1 << 13)}
        return {
            "id": self.guild_id,
            "name": "server",
            "unavailable": False,
            "member_count": 2,
            "roles": [
                {"id": self.guild_id, "name": "@everyone", "permissions": "1024"},
                role,
                staff,
            ],
            "members": [_MEMBER | {"user": self.user, "roles": [self.role_id]}],
            "channels": [
                *(
                    self._with_last(channel | {"id": id})
                    for id in (self.channel, self.other_channel)
                ),
                channel | {"id": self.forum, "type": 15, "name": "help", "position": 1},
            ],
            "threads": [
                thread | {"thread_metadata": archive},
                *map(self._with_last, self._forum_posts.values()),
            ],
        }

    def _with_last(self, channel):
        return channel | {"last_message_id": (self.written[channel["id"]] or [{}])[-1].get("id")}

    def _write(self, user, content, **fields):
        message = self.message(user, content, **fields)
        self.written[message["channel_id"]].append(message)
        self.dispatch("MESSAGE_CREATE", message)
        return message

    def _as_seen(self, message, intents):
        is_for_us = "guild_id" not in message or self.user in message["mentions"]
        if is_for_us or intents & MESSAGE_CONTENT:
            return message
        return message | {"content": "", "attachments": []}
