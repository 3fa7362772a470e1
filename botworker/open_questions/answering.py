"""Writing the answer to an open question, and posting it if it is from the documents."""

from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from botworker import database
from botworker.activities import door, overheard
from botworker.activities.chat import context_of
from botworker.activities.posts import Origin
from botworker.conversations import threads
from botworker.conversations.crisis import Signal, crisis_signal
from botworker.core.chat import Thread
from botworker.core.event import LOCAL
from botworker.core.turn import Ending, Mode, Outcome, Respond, Result, Turn, Undeliverable
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.citations import source_line, sources_heading, without_sources
from botworker.knowledge.gaps import record_gap
from botworker.open_questions import opt_outs, records, review
from botworker.open_questions.config import OpenQuestionsConfig
from botworker.open_questions.detector import is_question
from botworker.open_questions.looking import chat_config, chat_of, look
from botworker.open_questions.records import Question, State
from botworker.providers.answer import SILENCE

GUIDANCE = (
    "This message was written to a channel, not to you, and nobody has answered it. Answer it "
    "briefly, in its own language, and only from the passages. If they do not answer it, or if it "
    f"asks for no help, write nothing but {SILENCE}."
)


def answer(turn: Turn, respond: Respond) -> Ending:
    if crisis_signal(turn.text) is Signal.CLEAR:
        return Ending(Outcome.SILENT, "the message suggests a crisis, which no document answers")
    ending = _from_documents(turn, respond)
    with database.connect() as db:
        taken = records.of_turn(db, turn.id)
        if taken and taken.state != State.TAKEN:
            # The journal gave the paid answer again, for the trace. What counts is the draft.
            return _remembered(turn, _as_decided(ending, taken))
        if ending.outcome not in (Outcome.REPLIED, Outcome.SILENT):
            return ending
        if isinstance(closed := look(db, turn, without_sources(ending.reply or "")), str):
            return Ending(Outcome.SILENT, closed)
    if not ending.reply:
        return ending
    if OpenQuestionsConfig.parse(turn.config).review and not turn.is_rehearsal:
        with database.transaction() as db:
            draft = review.ask_moderators(db, turn, ending.heard or "", ending.reply)
        raise review.wait_for(draft)
    return _remembered(turn, ending)


def try_out(turn: Turn, respond: Respond) -> Ending:
    """For the playground, where there is no channel to look at and no wait."""
    if not is_question(turn.text):
        return Ending(Outcome.SILENT, "that is no question to the room, so it would get no turn")
    return _from_documents(turn, respond)


def post_if_open(db: Connection, turn: Turn, text: str) -> int | None:
    """In the transaction that ends the turn."""
    records.hold_back_other_bots(db, turn)
    if isinstance(exchange := look(db, turn, without_sources(text)), str):
        raise Undeliverable(exchange)
    asked = exchange.asked
    extras = door.Extras(asked, [opt_outs.choice()])
    if asked.place.platform != LOCAL:
        return door.say(db, turn, asked.place, text, asked, extras)
    # The web chat has no replies, so a mention shows whom the answer is for.
    gap = "\n\n" if text.startswith(("#", "```", "- ", "* ", "1.", ">", "|")) else " "
    return door.say(db, turn, asked.place, f"@{asked.person.name}{gap}{text}", extras=extras)


def _from_documents(turn: Turn, respond: Respond) -> Ending:
    """A reply with its sources, or else silence, with the question as a gap."""
    ids = {} if turn.is_dry_run else chat_of(turn).ids_for_steps(turn)
    context = context_of(turn, needs_passages=True, **ids)
    ending = respond(context, guidance=[GUIDANCE])
    if ending.outcome not in (Outcome.REPLIED, Outcome.SILENT) or turn.mode is Mode.DRY_RUN:
        return ending
    if ending.reply and ending.passages:
        return replace(ending, reply=_with_sources(ending), result=Result.ANSWERED)
    reason = "the answer drew on none of the documents" if ending.reply else ending.reason
    silent = Ending(Outcome.SILENT, reason, heard=ending.heard)
    if context.cited or turn.is_dry_run:  # With a passage cited, it was a filter that withheld it.
        return silent
    # After a dry run, the asker must not hear from the bot when the gap is filled.
    origin = None if turn.is_rehearsal else Origin(turn.bot.id, turn.event["via"], turn.event)
    for base, question in context.searched.items():
        gap = partial(record_gap, turn=turn, origin=origin, base=base, question=question)
        silent = silent.writing(gap)
    return replace(silent, result=None if turn.is_rehearsal else Result.UNANSWERED)


def _with_sources(ending: Ending) -> str:
    """An answer that nobody asked for always says where it is from, also without a link."""
    reply = ending.reply or ""
    if sources_heading() in reply:
        return reply
    chunks = (
        Chunk(source=one.document, heading=one.heading, content="", link=one.link)
        for one in ending.passages
    )
    return (
        reply
        + sources_heading()
        + "\n".join(dict.fromkeys(f"- {source_line(one)}" for one in chunks))
    )


def _as_decided(ending: Ending, draft: Question) -> Ending:
    if draft.state != State.APPROVED:
        return Ending(Outcome.SILENT, f"a moderator dropped draft {draft.id}")
    citations = ending.writes if ending.passages else ()
    reason = f"a moderator approved draft {draft.id}"
    approved = Ending(Outcome.REPLIED, reason, draft.answer, writes=citations, heard=draft.question)
    return replace(approved, result=Result.ANSWERED)


def _remembered(turn: Turn, ending: Ending) -> Ending:
    """With the exchange in the asker's thread, so that their reply goes on from it."""
    if turn.is_rehearsal:
        return replace(ending, writes=())
    if not (ending.reply and ending.heard):
        return ending
    event = overheard.event_of(turn)
    thread = Thread(turn.bot, str(event.person), event.conversation)
    exchange = threads.Exchange(turn.id, ending.heard, ending.reply, turn.incoming.attachments)

    def remember(db: Connection) -> None:
        # With shared memory, the bot reads both in the room.
        if chat_config(db, turn.bot.id, chat_of(turn)).memory == "thread":
            threads.append(db, thread, exchange)

    return ending.writing(remember)
