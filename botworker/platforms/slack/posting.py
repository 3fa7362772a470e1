"""Posting each part once, and within Slack's rate limits.

Slack takes no idempotency key. So each message carries its part's nonce as metadata, and wherever
an earlier try may have arrived, we read the place back before we post there. A private answer
cannot be read back, so the outbox records that it is under way before it leaves.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from botworker.platforms import outbox
from botworker.platforms.config import Account
from botworker.platforms.platform import Part, PlatformError
from botworker.platforms.slack import blocks
from botworker.platforms.slack.api import NoAnswer, Refused, WebApi
from botworker.platforms.slack.workspace import Message, Workspace

POST_SECONDS = 1.05
# Of the 50 edits a minute that Slack allows, the rest are for finished replies.
PREVIEW_EDITS_A_MINUTE = 30
READ_BACK = 600
MOST_REMEMBERED = 10_000
CLOCKS_APART_SECONDS = 60

_METADATA_TYPE = "botworker_part"
_WHISPER = "chat.postEphemeral"
_BAD_BLOCKS = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long")

Target = tuple[str, str | None]
"""A channel, and the `ts` of a thread in it."""


class Posting:
    def __init__(self, account: Account, api: WebApi, workspace: Workspace) -> None:
        self._account, self._api, self._workspace = account, api, workspace
        self._wrongly_under_way: set[str] = set()
        """The nonces of private answers that failed, until the outbox has recorded that."""
        self._posted: dict[tuple[str, str], str] = {}
        """The `ts` of each message, by its channel and its mark."""
        self._unanswered: set[tuple[str, str]] = set()
        self._read: set[Target] = set()
        """Where `_posted` also has what earlier connections have posted."""
        self._sure_since = time.time()
        self._dms: dict[str, str] = {}
        self._free_at: dict[str, float] = {}
        self._edited_at: deque[float] = deque(maxlen=PREVIEW_EDITS_A_MINUTE)

    def doubt_everything(self) -> None:
        """For when another gateway may have posted meanwhile."""
        self._read, self._sure_since = set(), time.time()

    @property
    def is_backed_up(self) -> bool:
        recent = sum(at > time.monotonic() - 60 for at in self._edited_at)
        is_limited = any(map(self._api.is_limited, ("chat.postMessage", "chat.update")))
        return is_limited or recent >= PREVIEW_EDITS_A_MINUTE

    async def send(self, part: Part) -> str:
        if _is_private(part) and (part.is_preview or await self._whisper(part)):
            return ""
        channel, thread = target = await self._target_of(part)
        # A turn's number, and so a nonce, can come again after a restore.
        mark = f"{part.nonce} {part.event.get('id', '')}"
        key = channel, mark
        if key not in self._posted and (key in self._unanswered or not self._knows_all_in(target)):
            await self._read_back(target)
        if ts := self._posted.get(key):
            return ts
        await self._wait_for_turn(channel)
        self._unanswered.add(key)
        answer = await self._write(
            "chat.postMessage",
            part,
            channel=channel,
            thread_ts=thread,
            metadata={"event_type": _METADATA_TYPE, "event_payload": {"mark": mark}},
            # To show a preview Slack fetches the link, and a model can put a conversation into one.
            unfurl_links=False,
            unfurl_media=False,
            mrkdwn=False,
        )
        self._posted[key] = answer["ts"]
        self._unanswered.discard(key)
        if len(self._posted) > MOST_REMEMBERED:
            self._posted, self._dms = {key: answer["ts"]}, {}
            self.doubt_everything()
        return str(answer["ts"])

    async def edit(self, part: Part, ts: str) -> None:
        forms = [] if part.is_preview else [blocks.plain_content_of(part.content, ())]
        if any(map(blocks.has_address, [_content_of(part), *forms])):
            # An edit cannot ask Slack not to unfurl, so this reply becomes a message of its own.
            await self.delete(part, ts)
            raise PlatformError("the preview has made way for the reply", is_permanent=True)
        self._edited_at.append(time.monotonic())
        await self._write("chat.update", part, channel=(await self._target_of(part))[0], ts=ts)

    async def delete(self, part: Part, ts: str) -> None:
        await self._api.call("chat.delete", channel=(await self._target_of(part))[0], ts=ts)

    async def dm_with(self, user: str) -> str:
        if user not in self._dms:
            opened = await self._api.call("conversations.open", users=user)
            self._dms[user] = opened["channel"]["id"]
        return self._dms[user]

    async def _whisper(self, part: Part) -> bool:
        """Answer a button or a command so that only its user sees it. False if it must be a DM."""
        if "id" not in part.event:  # It is a later post, and they may have left long ago.
            return False
        where = {"channel": part.channel_id, "thread_ts": part.event.get("thread_ts")}
        if part.nonce in self._wrongly_under_way:
            await self._take_back(part)
        await self._api.until_free(_WHISPER)
        if not await asyncio.to_thread(outbox.mark_under_way, self._account, part, True):
            return True  # A gateway died as it sent this, and it has most likely arrived.
        try:
            await self._write(_WHISPER, part, user=part.event["user_id"], **where)
        except NoAnswer:
            return True  # It cannot be read back, and has most likely arrived.
        except PlatformError as error:
            await self._take_back(part)
            if isinstance(error, Refused):
                return False
            raise
        return True

    async def _take_back(self, part: Part) -> None:
        self._wrongly_under_way.add(part.nonce)
        await asyncio.to_thread(outbox.mark_under_way, self._account, part, False)
        self._wrongly_under_way.discard(part.nonce)

    async def _write(self, method: str, part: Part, **more: Any) -> Any:
        # A private answer must not wait out a rate limit while it is marked: a crash would lose it.
        call = self._api.call_once if method == _WHISPER else self._api.call
        try:
            return await call(method, **_content_of(part), **more)
        except Refused as error:
            if error.code not in _BAD_BLOCKS or part.is_preview:
                raise
        plain = blocks.plain_content_of(part.content, part.choices)
        return await call(method, **plain, **more)

    async def _target_of(self, part: Part) -> Target:
        """In a channel, an answer goes into the thread of its question."""
        event, channel = part.event, part.channel_id
        if channel.startswith("@") or _is_private(part):
            return await self.dm_with(channel[1:] if channel[0] == "@" else event["user_id"]), None
        if event.get("channel_id") != channel:
            return channel, None
        return channel, event.get("thread_ts") or (None if event.get("is_dm") else event.get("ts"))

    def _knows_all_in(self, target: Target) -> bool:
        """No earlier gateway can have posted in a thread that has begun since."""
        is_new = float(target[1] or 0) > self._sure_since + CLOCKS_APART_SECONDS
        return is_new or target in self._read

    async def _read_back(self, target: Target) -> None:
        channel, thread = target
        asked = {"include_all_metadata": True, "oldest": f"{time.time() - 86_400:.6f}"}
        found: list[Message] = []
        if thread:
            found = await self._workspace.thread(channel, thread, **asked)
        else:
            # With `oldest` alone, Slack would start at that end.
            asked |= {"channel": channel, "latest": f"{time.time() + 86_400:.6f}"}
            with suppress(Refused):  # Posting will name the cause, if it stands in the way too.
                async for page in self._api.pages("conversations.history", "messages", **asked):
                    if len(found := found + page) >= READ_BACK:
                        break
        self._remember(channel, found)
        self._read.add(target)

    def _remember(self, channel: str, found: Iterable[Message]) -> None:
        for one in found:
            metadata = one.get("metadata", {})
            is_ours = one.get("bot_id") == self._workspace.bot
            if is_ours and metadata.get("event_type") == _METADATA_TYPE:
                self._posted[channel, metadata.get("event_payload", {}).get("mark")] = one["ts"]

    async def _wait_for_turn(self, channel: str) -> None:
        now = time.monotonic()
        start = max(now, self._free_at.get(channel, 0))
        self._free_at = {id: at for id, at in self._free_at.items() if at > now}
        self._free_at[channel] = start + POST_SECONDS
        await asyncio.sleep(start - now)


def _is_private(part: Part) -> bool:
    event = part.event
    return "button" in event or ("command" in event and not event["is_dm"])


def _content_of(part: Part) -> dict[str, Any]:
    return blocks.content_of(part.content, part.choices, part.pings, with_links=not part.is_preview)
