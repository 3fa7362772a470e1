"""What a handover can teach its bot: the member's question, and what the team answered."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from botworker.activities.posts import Origin
from botworker.bots.store import get_bot
from botworker.core.errors import BotworkerError
from botworker.core.event import Person
from botworker.core.language import N_, tr
from botworker.core.mentions import without_mentions_of
from botworker.knowledge.answers.store import Credit, Words
from botworker.knowledge.gaps import is_for_the_docs
from botworker.staff.handovers.records import get_handover
from botworker.staff.saving_sources import Source, source

NO_BASE = N_("This bot has no knowledge base, so it cannot keep answers. An admin can give it one.")
NOT_ANSWERED = N_("Nobody has answered in handover {id} yet, so there is nothing to save.")


@dataclass(frozen=True)
class Proposal:
    base: str
    bot_id: int
    question: str
    answer: str
    is_private: bool


def proposal_from(db: Connection, id: int) -> Proposal:
    """The team's longest line, and the last question before it. A moderator can change both."""
    handover = get_handover(db, id)
    if not (base := handover.bot and get_bot(db, handover.bot)["knowledge"]):
        raise BotworkerError(tr(NO_BASE))
    lines = handover.transcript[::-1]
    if not (answers := [line for line in lines if line["is_admin"]]):
        raise BotworkerError(tr(NOT_ANSWERED, id=id))
    answer = max(answers, key=lambda line: len(line["text"]))
    asked = list(filter(is_for_the_docs, _asked_in(handover, lines[: lines.index(answer)])))
    question = ([one for one in asked if "?" in one] or asked[:1] or [""])[-1]
    return Proposal(base, handover.bot_id, question, answer["text"], handover.is_private)


def credit_for(db: Connection, id: int, words: Words, saver: Person) -> Credit:
    """Words that nobody said in the handover are those of the moderator who saves them."""
    handover, author = get_handover(db, id), saver
    for line in handover.transcript:
        if line["is_admin"] and line.get("person") and line["text"].strip() in words.answer:
            platform, _, person_id = line["person"].partition(":")
            author = Person(platform, person_id, line["speaker"])
    is_verbatim = any(words.question in one for one in _asked_in(handover, handover.transcript))
    origin = Origin(handover.bot_id, handover.activity, handover.event)
    link = None if handover.is_private else origin.event.link
    return Credit(author, handover.person if is_verbatim else None, link)


def sources_of(db: Connection, id: int, words: Words) -> list[Source]:
    """The handover's lines that the words repeat."""
    handover, found = get_handover(db, id), []
    for line in handover.transcript:
        if line["is_admin"] and line["text"].strip() in words.answer:
            found.append(source("answer", line.get("person"), turn_id=line.get("turn_id")))
        elif any(words.question in one for one in _asked_in(handover, [line])):
            found.append(source("question", handover.person, turn_id=line.get("turn_id")))
    return found


def _asked_in(handover: Any, lines: list[Any]) -> list[str]:
    said = (line["text"] for line in lines if not line["is_admin"])
    return [" ".join(without_mentions_of(one, handover.bot or "").split()) for one in said]
