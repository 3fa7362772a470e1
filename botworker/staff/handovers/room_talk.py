"""Following a room while a handover is open in it, so that nobody needs to mention the bot."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection

from botworker import database
from botworker.activities import overheard
from botworker.activities.activity import Activity, Addressee
from botworker.bots.roster import Roster
from botworker.core.chat import Incoming
from botworker.core.event import ChatEvent, Event, Interest, Place
from botworker.core.turn import Ending, Outcome, Respond, Turn
from botworker.staff.handovers import answering, records
from botworker.staff.handovers.records import HOLDS_BOT, IS_QUIET


class RoomTalk(Activity):
    type = "handover_talk"
    label = "Talk in a room with a handover"

    def wanted_now(self, db: Connection) -> Iterator[tuple[int, Interest]]:
        for handover in records.find(db, f"{HOLDS_BOT} AND place <> person"):
            platform, _, channel = handover.place.partition(":ch:")
            yield handover.bot_id, Interest(Place(platform, channel), needs_roles=True)

    def route(self, event: Event, roster: Roster) -> Iterable[Addressee]:
        # What addresses the bot reaches the handover through the turn that it gets anyway.
        if isinstance(event, ChatEvent) and event.bot_id and not event.addresses_bot:
            yield Addressee(event.bot_id, f"handover:{event.place}")

    def read(self, turn: Turn) -> Incoming | Ending:
        """It ends the turn at once, since the message is for no model."""
        incoming = overheard.read(turn)
        if isinstance(incoming, Ending):
            return incoming
        if not ((speaker := incoming.person) and (message := overheard.message(turn))):
            return Ending(Outcome.SKIPPED, "the message was deleted")
        place = f"{message.place.platform}:ch:{message.place.channel}"
        where = f"bot_id = :bot_id AND place = :place AND {IS_QUIET}"
        here = {"bot_id": turn.bot.id, "place": place}
        with database.connect() as db:
            open_here = records.find(db, where, "ORDER BY id DESC", **here)
        own = [one.id for one in open_here if one.person == str(speaker)]
        answered = _meant_by(message, open_here) if speaker.role.is_staff and not own else []
        if not (own or answered):
            return Ending(Outcome.SKIPPED, "the message is not part of a handover")
        files = overheard.fetch_files(turn, [message]) if own else []

        def note(db: Connection) -> None:
            for handover in records.find(db, where, "ORDER BY id FOR NO KEY UPDATE", **here):
                if handover.id in own:
                    records.add_line(
                        db, handover.id, speaker, message.text, files=files, turn_id=turn.id
                    )
                elif handover.id in answered:
                    answering.take_over(db, handover, speaker, message.text, turn.id)

        return Ending(Outcome.SILENT, f"it is part of handover {(own or answered)[0]}").writing(
            note
        )

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        raise NotImplementedError


def _meant_by(message: ChatEvent, handovers: Sequence[Any]) -> list[int]:
    """Those whose member a moderator's message names. If it names nobody, the latest."""
    named = {name.lower() for name in (*message.mentions, message.reply_to_user) if name}
    if not named:
        return [one.id for one in handovers[:1]]
    return [
        one.id
        for one in handovers
        if named & {(one.username or "").lower(), one.person.partition(":")[2].lower()}
    ]
