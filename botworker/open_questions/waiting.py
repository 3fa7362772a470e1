"""Giving people time to answer, and then putting the question together from its lines.

Every line that asks something has a turn. The earliest one is due first, and takes all that the
asker has written by then. The turns of those lines then end.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities import overheard
from botworker.attachments.intake import MAX_FILES
from botworker.core.chat import Incoming
from botworker.core.event import LOCAL, ChatEvent, Place
from botworker.core.text import shortened
from botworker.core.turn import Ending, Outcome, Passing, Turn, Wait
from botworker.open_questions import records, review
from botworker.open_questions.config import LATE_SECONDS, OpenQuestionsConfig
from botworker.open_questions.exchange import asks_the_room
from botworker.open_questions.looking import chat_of, look
from botworker.open_questions.records import Question, State
from config.settings import settings

# Someone who has just sent a line may be about to send the next.
PAUSE_SECONDS = 3
MOST_EXTRA_SECONDS = 30
GATEWAY_SECONDS = 5

_AGE = text("""
    SELECT extract(epoch FROM now() - least(created_at, CAST(:sent_at AS timestamptz))),
        extract(epoch FROM now() - created_at)
    FROM botworker.turns WHERE id = :id
""")


def read_when_due(turn: Turn) -> Incoming | Ending:
    """Raises `Wait` until the question has been open for long enough, or while it is in review."""
    config, event = OpenQuestionsConfig.parse(turn.config), overheard.event_of(turn)
    watched = {chat_of(turn).spelt(Place.parse(place)) for place in config.places}
    if watched.isdisjoint((event.place, *event.within)):
        return Ending(Outcome.SKIPPED, f"{event.place} is no longer among the places")
    with database.connect() as db:
        if other := records.taken_by(db, turn, event):
            return Ending(Outcome.SKIPPED, f"the message is part of the question of turn {other}")
        taken = records.of_turn(db, turn.id)
        exchange = look(db, turn, (taken and taken.answer) or "")
        if isinstance(exchange, str):
            return _closed(exchange, taken)
        asked, lines = exchange.asked, exchange.lines()
        if not asks_the_room(asked):
            return _closed("the message is no longer a question to the room", taken)
        if taken and taken.is_pending:
            raise review.wait_for(taken)
        if taken and taken.state == State.IN_REVIEW:
            return Ending(Outcome.SILENT, f"no moderator decided on draft {taken.id} within a day")
        is_decided = taken and taken.state != State.TAKEN
        if not is_decided and (late := _wait_until_due(db, turn, config, asked, lines, taken)):
            return late
        if not chat_of(turn).is_up_to_date(db, turn.bot):
            reason = "the gateway has been away, and a person may have answered meanwhile"
            raise Wait(reason, GATEWAY_SECONDS, passing=Passing.EVERYBODY)
        person = chat_of(turn).person_in(db, turn.bot, asked)
        if taken:  # The answer may be paid for, so the question must stay what it was.
            lines = [one for one in lines if one.message_id in taken.message_ids]
        else:
            lines = [one for one in lines if not records.taken_by(db, turn, one)]
    if not taken:
        with database.transaction() as db:
            records.take(db, turn, replace(asked, person=person), lines)
    files = overheard.fetch_files(turn, [one for one in lines if one.files][:MAX_FILES])
    # Nobody has asked the bot to do anything, so it gets no tools.
    return Incoming(
        _text_of(lines), person, event.place, attachments=files[:MAX_FILES], allows_tools=False
    )


def _wait_until_due(
    db: Connection,
    turn: Turn,
    config: OpenQuestionsConfig,
    asked: ChatEvent,
    lines: Sequence[ChatEvent],
    taken: Question | None,
) -> Ending | None:
    """Gives an ending if the question is too old by now."""
    # The times in the chat tables have no zone, and a board may write them in its own.
    sent_at = None if asked.place.platform == LOCAL else asked.sent_at
    age, known_for = map(float, db.execute(_AGE, {"id": turn.id, "sent_at": sent_at}).one())
    if age > config.wait_seconds + LATE_SECONDS:
        return Ending(Outcome.EXPIRED, f"the question is {age / 3600:.0f} hours old by now")
    if taken or (asked.opens_thread and not config.wait_seconds):
        return None
    last = lines[-1].sent_at
    typing = (last - asked.sent_at).total_seconds() if last and asked.sent_at else 0
    quiet_at = min(typing + PAUSE_SECONDS, config.wait_seconds + MOST_EXTRA_SECONDS)
    # After an outage, the messages that were missed must arrive first: one may be the answer.
    left = max(config.wait_seconds - age, quiet_at - age, PAUSE_SECONDS - known_for)
    if left > 0:
        reason = f"people have {config.wait_seconds} s to answer first"
        raise Wait(reason, left, passing=Passing.EVERYBODY)
    if records.has_earlier_line(db, turn):
        raise Wait("an earlier line of the asker's goes first", 1, passing=Passing.EVERYBODY)
    return None


def _closed(reason: str, taken: Question | None) -> Ending:
    ending = Ending(Outcome.SILENT, reason)
    if taken and taken.state == State.APPROVED:
        return ending.writing(partial(review.tell_not_posted, draft=taken))
    return ending


def _text_of(lines: Sequence[ChatEvent]) -> str:
    titles = [one.title for one in lines if one.opens_thread and one.title]
    whole = "\n".join(filter(None, [*titles, *(one.text.strip() for one in lines)]))
    return shortened(whole, settings().max_message_chars)
