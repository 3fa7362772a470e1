"""What Slack says about the bot's workspace: its people, its channels and their threads."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from botworker.platforms.inbound import NOTE_PARENTS_SECONDS
from botworker.platforms.platform import Connection
from botworker.platforms.slack.api import BAD_BOT_TOKEN, Refused, WebApi
from botworker.platforms.slack.config import SCOPES

NAME_SECONDS = 600
MOST_NAMES = 10_000
MOST_IN_THREAD = 2000

Message = dict[str, Any]

_LACKS = "the Slack app lacks the scope {}. Add it under OAuth & Permissions, and reinstall the app"


class _Person(NamedTuple):
    name: str
    is_bot: bool
    is_admin: bool
    until: float


class Workspace:
    def __init__(self, connection: Connection, api: WebApi) -> None:
        self._connection, self._api = connection, api
        self.id = self.name = self.url = self.bot_user = self.bot = ""
        self._scopes: set[str] = set()
        self._people: dict[str, _Person] = {}
        self._channels: dict[str, str] = {}
        self._noted_at = time.monotonic()

    async def log_in(self) -> None:
        me = await self._api.call("auth.test")
        if not me.get("bot_id"):  # It is a person's token, or the app-level one.
            variable = self._connection.account.config.token_env
            raise Refused(BAD_BOT_TOKEN.format(variable), "not_allowed_token_type")
        self.id, self.name, self.url = me["team_id"], me["team"], me["url"]
        self.bot_user, self.bot = me["user_id"], me["bot_id"]
        self._scopes = set(me.headers.get("x-oauth-scopes", "").replace(" ", "").split(","))

    def missing_scopes(self) -> list[str]:
        lacking = [f"{name} (to {use})" for name, use in SCOPES.items() if name not in self._scopes]
        return [_LACKS.format(", ".join(lacking))] if lacking else []

    async def app_id(self) -> str | None:
        with suppress(Refused):
            return str((await self._api.call("bots.info", bot=self.bot))["bot"]["app_id"])
        return None

    async def where(self, channel: str) -> dict[str, Any]:
        """The fields of an event that say where it happened."""
        if channel.startswith("D"):
            return {"channel_id": channel, "is_dm": True}
        if channel != self.id and channel not in self._channels:
            self._note([await self._channel(channel)])
        place = {"channel_id": channel, "channel_name": self._channels.get(channel, "")}
        return place | {"is_dm": False, "guild_id": self.id, "guild_name": self.name}

    async def is_in(self, channel: str) -> bool:
        return bool((await self._channel(channel)).get("is_member"))

    async def own_channels(self, *, with_dms: bool) -> AsyncIterator[str]:
        for kind in ("public_channel", "private_channel", *(["im"] if with_dms else [])):
            with suppress(Refused):  # Each kind has a scope of its own.
                asked = {"types": kind, "exclude_archived": True}
                async for page in self._api.pages("users.conversations", "channels", **asked):
                    self._note(one for one in page if kind != "im")
                    for one in page:
                        yield one["id"]

    async def name_of(self, user: str) -> str:
        return (await self._person(user)).name

    async def is_bot(self, user: str) -> bool:
        return user == self.bot_user or (await self._person(user)).is_bot

    async def who(self, user: str, *, with_rank: bool = False) -> dict[str, Any]:
        """The fields of an event that say who did it. A rank is looked up each time."""
        with_rank = with_rank and self._connection.account.config.trust_room_moderators
        found = await self._person(user, afresh=with_rank)
        rank = {"is_room_moderator": found.is_admin} if with_rank else {}
        return {"user_id": user, "username": found.name} | rank

    async def has_member(self, place: str, user: str) -> bool | None:
        if place == self.id:
            return self._is_ours((await self._api.call("users.info", user=user))["user"])
        if not place.startswith(("C", "G")):
            return None
        async for page in self._api.pages("conversations.members", "members", channel=place):
            if user in page:
                return True
        return False

    async def thread(self, channel: str, ts: str, **more: Any) -> list[Message]:
        """That message and its replies, the oldest first. Empty if the bot cannot read it."""
        found: dict[str, Message] = {}  # Each page starts with the first message again.
        with suppress(Refused):
            asked = {"channel": channel, "ts": ts} | more
            async for page in self._api.pages("conversations.replies", "messages", **asked):
                found |= {one["ts"]: one for one in page}
                if len(found) >= MOST_IN_THREAD:
                    break
        return list(found.values())

    def link_to(self, channel: str, ts: str, thread_ts: str | None = None) -> str:
        link = f"{self.url}archives/{channel}/p{ts.replace('.', '')}"
        return (
            f"{link}?thread_ts={thread_ts}&cid={channel}" if thread_ts not in (None, ts) else link
        )

    def keep_parents(self) -> None:
        if time.monotonic() > self._noted_at + NOTE_PARENTS_SECONDS:
            self._noted_at = time.monotonic()
            self._note({"id": id, "name": name} for id, name in self._channels.items())

    def _note(self, channels: Iterable[Message]) -> None:
        if new := {one["id"]: one.get("name", "") for one in channels}:
            self._channels |= new
            connection = self._connection
            connection.inbound.note_parents(connection.account, dict.fromkeys(new, self.id))

    async def _channel(self, id: str) -> Message:
        with suppress(Refused):
            return dict((await self._api.call("conversations.info", channel=id))["channel"])
        return {"id": id}

    async def _person(self, id: str, *, afresh: bool = False) -> _Person:
        if not afresh and (known := self._people.get(id)) and known.until > time.monotonic():
            return known
        found: Message = {}
        with suppress(Refused):
            found = (await self._api.call("users.info", user=id))["user"]
        profile = found.get("profile", {})
        if len(self._people) >= MOST_NAMES:
            self._people.clear()
        person = self._people[id] = _Person(
            profile.get("display_name") or profile.get("real_name") or found.get("name", id),
            bool(found.get("is_bot")),
            # In a shared channel, someone may be the admin of another workspace.
            self._is_ours(found) and bool(found.get("is_admin") or found.get("is_owner")),
            time.monotonic() + NAME_SECONDS,
        )
        return person

    def _is_ours(self, person: Message) -> bool:
        teams = (person.get("team_id"), *person.get("enterprise_user", {}).get("teams", ()))
        return self.id in teams and not person.get("deleted")
