"""Reading a bot's rooms from one sync to the next, with nothing left out."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import nio
import structlog

from botworker.core.language import N_, speaking, tr
from botworker.platforms.hearing.happenings import Happenings
from botworker.platforms.inbound import Quote, looks_like_command
from botworker.platforms.matrix import messages
from botworker.platforms.matrix.messages import field
from botworker.platforms.matrix.responses import checked
from botworker.platforms.matrix.rooms import Rooms
from botworker.platforms.places.members import Members
from botworker.platforms.platform import Connection, Part, PlatformError

log = structlog.get_logger()

PAGE = 100
MAX_MISSED_PER_ROOM = 5000
# The key of an encrypted message can arrive after it.
KEY_WAIT_SECONDS = 30

CANNOT_DECRYPT = N_("I could not decrypt your message. Please send it again.")


class Timeline:
    def __init__(self, owner: Connection, client: nio.AsyncClient, rooms: Rooms) -> None:
        self._owner, self._client, self._rooms = owner, client, rooms
        self._members = Members(owner)
        self._report = Happenings(owner, has_buttons=False)
        self._thread_roots: dict[str, str] = {}
        """Who wrote each message on which a thread was lately written."""
        self.locked: list[tuple[str, nio.MegolmEvent, float]] = []
        """Messages that wait for their key, each with its room and a deadline."""

    def invitations_in(self, sync: nio.SyncResponse) -> dict[str, bool]:
        """Whether each room is to be joined. Those for a direct chat are noted."""
        verdicts, own_id = {}, self._client.user_id
        for room_id, invitation in sync.rooms.invite.items():
            for one in invitation.invite_state:
                if isinstance(one, nio.InviteMemberEvent) and one.state_key == own_id:
                    is_dm = one.content.get("is_direct") is True
                    event = {"user_id": one.sender, "channel_id": room_id, "is_dm": is_dm}
                    verdicts[room_id] = self._owner.account.config.accepts_invitation(event, own_id)
                    verdicts[room_id] |= room_id in self._rooms.successors
                    self._rooms.direct |= {room_id} if is_dm and verdicts[room_id] else set()
        self._rooms.direct -= sync.rooms.leave.keys()
        return verdicts

    async def read(self, sync: nio.SyncResponse, since: str) -> None:
        waiting, self.locked = self.locked, []
        for room_id, event, deadline in waiting:
            await self._receive(room_id, event, deadline)
        for room_id, room in sync.rooms.join.items():
            events = list(room.timeline.events)
            if room.timeline.limited and room.timeline.prev_batch:
                events = await self._missed(room_id, room.timeline.prev_batch, since) + events
            for event in self._since_we_were_asked_in(events):
                await self._receive(room_id, event, time.monotonic() + KEY_WAIT_SECONDS)

    async def _missed(self, room_id: str, start: str, since: str) -> list[Any]:
        missed: list[Any] = []
        while start and len(missed) < MAX_MISSED_PER_ROOM:
            response = await self._client.room_messages(room_id, start, since, limit=PAGE)
            if getattr(response, "status_code", None) == "M_FORBIDDEN":
                break
            missed += checked(response).chunk
            start = response.end if response.chunk else ""
        return missed[::-1]

    def _since_we_were_asked_in(self, events: list[Any]) -> list[Any]:
        """A room that we have just joined comes with its history, which is not for us."""
        ours = {
            event.membership: number
            for number, event in enumerate(events)
            if isinstance(event, nio.RoomMemberEvent)
            and event.state_key == self._client.user_id
            and event.prev_membership != "join"
        }
        if "join" not in ours:
            return events
        # If the invitation is not among them, it came before them all.
        was_invited = events[ours["join"]].prev_membership == "invite"
        return events[ours.get("invite", 0 if was_invited else ours["join"]) :]

    async def _receive(self, room_id: str, event: Any, deadline: float) -> None:
        client, account, inbound = self._client, self._owner.account, self._owner.inbound
        room = client.rooms.get(room_id)
        if room is None or getattr(event, "sender", client.user_id) == client.user_id:
            return None
        channel, sent_at = self._rooms.moves.first(room_id), _time_of(event)
        facts = {
            "id": event.event_id,
            "user_id": event.sender,
            "username": room.user_name(event.sender) or event.sender,
            "channel_id": channel,
            "channel_name": room.name or "",
            "is_dm": room_id in self._rooms.direct and room.member_count <= 2,
            "link": self._link_to(room, event.event_id),
        }
        facts |= {} if channel == room_id else {"current_id": room_id}
        facts |= {"is_public": True} if room.join_rule == "public" else {}
        if isinstance(event := self._opened(room_id, event), nio.MegolmEvent):
            return await self._wait_for_key(facts, event, deadline)
        if isinstance(event, nio.RedactionEvent):
            self._report.unreacted(event.redacts)
            self._report.deleted(facts, [] if facts["is_dm"] else [event.redacts])
            return inbound.change(account, channel, [event.redacts], "")
        if isinstance(event, nio.RoomMemberEvent):
            return self._follow_member(facts, event, sent_at)
        content, kind = field(event.source, "content"), field(event.source, "type")
        if kind == "m.reaction":
            return await self._reacted(room, facts, content, sent_at)
        if kind != "m.room.message" or not isinstance(content, dict):
            return None
        if edited := messages.related(content, "m.replace"):
            words = messages.text_of(content.get("m.new_content"))
            if messages.is_written_by_a_person(content):
                original = facts | {"id": edited, "link": self._link_to(room, edited)}
                self._report.edited(original, words, sent_at)
            return inbound.change(account, channel, [edited], words, by=facts["user_id"])
        if messages.is_written_by_a_person(content):
            await self._pass_on(room, facts, content, sent_at)
        return None

    def _follow_member(self, facts: dict[str, Any], event: Any, sent_at: datetime) -> None:
        """A new name or picture arrives as a join too."""
        if event.membership == "join" and event.prev_membership in (None, "invite", "knock"):
            self._report.joined(facts | {"link": None}, sent_at)
        elif event.prev_membership == "join" and event.membership != "join":
            self._report.seen(facts["channel_id"], [event.state_key])

    async def _reacted(
        self, room: nio.MatrixRoom, facts: dict[str, Any], content: Any, sent_at: datetime
    ) -> None:
        target = messages.related(content, "m.annotation")
        if not (target and isinstance(emoji := field(content, "m.relates_to", "key"), str)):
            return
        link = self._link_to(room, target)
        event = facts | {"emoji": emoji, "reply_to": target, "reply_to_link": link, "link": link}
        if self._report.minds(event):
            about = None
            if self._report.needs_text_for(event):
                about, _ = await self._earlier(room, target)
            await self._members.look_up(event)
            event |= await self._rank_in(room, facts)
            self._report.reacted(facts["id"], event, about, sent_at)

    async def _pass_on(
        self, room: nio.MatrixRoom, facts: dict[str, Any], content: Any, sent_at: datetime
    ) -> None:
        account, inbound, own_id = self._owner.account, self._owner.inbound, self._client.user_id
        root, reply_to = messages.related(content, "m.thread"), messages.replied_to(content)
        is_on_ours = root is not None and await self._writer_of(room.room_id, root) == own_id
        event, files = facts | {"thread": root}, messages.files_in(content)
        quote, said = None, dict[str, Any]()
        if earlier_id := reply_to or (root if is_on_ours else None):
            quote, said = await self._earlier(room, earlier_id)
            event |= {"reply_to": earlier_id, "reply_to_link": self._link_to(room, earlier_id)}
            event |= {"replies_to_bot": said.get("msgtype") == "m.notice"}
        is_reply = is_on_ours or (quote is not None and quote.user_id == own_id)
        is_addressed = facts["is_dm"] or is_reply or messages.mentions(content, own_id)
        details = {"files": files, "mentions": messages.mentioned_in(content)}
        heard = event | details | {"addresses_bot": is_addressed}
        heard["reply_to_user"] = quote and quote.user_id
        if account.needs_roles(heard):
            heard |= await self._rank_in(room, facts)
        inbound.overhear(account, heard, words := messages.text_of(content), sent_at)
        if is_addressed or looks_like_command(words):
            name = None if facts["is_dm"] else room.user_name(own_id)
            words = messages.without_address(words, own_id, name)
            event |= {"files": files} if (files := files or messages.files_in(said)) else {}
            # A Matrix client takes a line that starts with a slash for itself.
            words = f"/{words[1:]}" if words.split()[:1] == ["!chat"] else words
            await self._members.look_up(event)
            event |= await self._rank_in(room, facts)
            inbound.add_message(
                account, event, words, quote=quote, sent_at=sent_at, is_addressed=is_addressed
            )

    async def _earlier(self, room: nio.MatrixRoom, id: str) -> tuple[Quote | None, dict[str, Any]]:
        """A message as a quote, and its content."""
        found = await self._client.room_get_event(room.room_id, id)
        if not (earlier := self._opened(room.room_id, getattr(found, "event", None))):
            return None, {}
        said, name = field(earlier.source, "content"), room.user_name(earlier.sender)
        quote = Quote(earlier.sender, name or earlier.sender, messages.text_of(said))
        return quote, said if isinstance(said, dict) else {}

    async def _rank_in(self, room: nio.MatrixRoom, facts: dict[str, Any]) -> dict[str, Any]:
        if facts["is_dm"] or not self._owner.account.config.trust_room_moderators:
            return {}
        return {"is_room_moderator": await self._rooms.is_moderator(room, facts["user_id"])}

    def _link_to(self, room: nio.MatrixRoom, event_id: str) -> str:
        return messages.link_to(room.room_id, event_id, self._client.user_id)

    async def _writer_of(self, room_id: str, event_id: str) -> str | None:
        if event_id not in self._thread_roots:
            found = await self._client.room_get_event(room_id, event_id)
            if not (sender := getattr(getattr(found, "event", None), "sender", None)):
                return None
            self._thread_roots = dict(list(self._thread_roots.items())[-500:]) | {event_id: sender}
        return self._thread_roots[event_id]

    def _opened(self, room_id: str, event: Any) -> Any:
        if isinstance(event, nio.MegolmEvent):
            event.room_id = room_id
            with suppress(nio.EncryptionError):
                return self._client.decrypt_event(event)
        return event

    async def _wait_for_key(self, facts: dict[str, Any], event: Any, deadline: float) -> None:
        if time.monotonic() < deadline:
            self.locked.append((facts.get("current_id", facts["channel_id"]), event, deadline))
            return
        log.warning("message_not_decrypted", bot=self._owner.account.username)
        if facts["is_dm"]:  # In a room we cannot tell whether it was meant for the bot.
            with suppress(PlatformError), speaking(self._owner.account.language):
                await self._owner.send(
                    Part(facts["channel_id"], 0, tr(CANNOT_DECRYPT), event.event_id, {})
                )


def _time_of(event: Any) -> datetime:
    """The sender's server chose it, so it may be any number."""
    seconds = min(max(getattr(event, "server_timestamp", 0) / 1000, 0), 2**32)
    return datetime.fromtimestamp(seconds, UTC)
