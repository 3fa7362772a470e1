"""Saving an answer in a chat. The bot shows a draft, and keeps it only after a moderator's yes."""

from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, text

from botworker.activities import offers
from botworker.activities.posts import post_to
from botworker.bots.store import get_bot
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.event import LOCAL, ChatEvent, Choice, Person
from botworker.core.language import N_, tr
from botworker.core.mentions import without_leading_mentions, without_mentions_of
from botworker.core.registry import chat_activities
from botworker.core.stored_config import parse_config
from botworker.knowledge.answers import store
from botworker.knowledge.answers.store import Credit, Words
from botworker.knowledge.gaps import MAX_QUESTION_CHARS
from botworker.staff import commands, saving_handovers, saving_sources, teaching
from botworker.staff.commands import How, StaffCommand
from botworker.staff.saving_handovers import NO_BASE
from botworker.staff.saving_sources import Source, source

BETWEEN = "=>"

ONLY_STAFF = N_("Only a moderator can teach me.")
HOW_TO_SAVE = N_(
    "Reply to a person's answer with `!save` and the question, or type `!save QUESTION => ANSWER`."
)
WHICH_QUESTION = N_(
    "I cannot tell what that answers. Reply to it with `!save` and the question, or type "
    "`!save QUESTION => ANSWER`."
)
ASKED_IN_PRIVATE = N_(
    "That was asked in private, so I will not repeat it here. Reply with `!save` and the question "
    "as anyone may read it."
)
NOT_MY_OWN = N_(
    "Those are my own words, and I save only a person's. To correct me, type "
    "`!save QUESTION => ANSWER`."
)
TOO_LONG = N_(
    "A question can have {question:,} characters, and an answer {answer:,}. Type "
    "`!save QUESTION => ANSWER` with shorter ones."
)
WHICH_DRAFT = N_("Name the draft by its number, as in `!{command} 12`.")
HOW_TO_REWORD = N_(
    "Type `!reword {id} QUESTION => ANSWER`. A side that you leave empty stays as it is."
)
DRAFT = N_(
    "Shall I keep this?\n\n**Question:** {question}\n\n**Answer:** {answer}\n\n"
    "Anyone who can talk to me, in any place, could then be given both, also if they cannot read "
    "this chat. To change them, type `!reword {id} QUESTION => ANSWER`."
)
SAVED = N_("Saved as answer {id}. I will use it from now on.")
SAVED_AND_TOLD = N_("Saved as answer {id}. People who asked it in vain and will be told: {told}.")
DISCARDED = N_("Discarded. I have kept nothing.")

_LOOK_BACK = 10
_AFTER_EVERY_MESSAGE = str(2**31 - 1)
# Only a turn's conversation says where a gap was asked. One from a closed channel may be repeated
# in that channel, unless only its asker saw it.
_LATEST_GAP = text("""
    SELECT question, person, turn_id
    FROM botworker.knowledge_gaps g JOIN botworker.turns t ON t.id = turn_id
    WHERE base = :base AND closed_as IS NULL AND person <> :author
        AND t.event #>> '{command,private}' IS DISTINCT FROM 'true'
        AND g.created_at > now() - interval '1 day'
        AND starts_with(regexp_replace(conversation, '^asks:', ''), :here)
    ORDER BY g.id DESC LIMIT 1
""")


@dataclass(frozen=True)
class _Said:
    text: str
    person: Person
    link: str | None = None
    id: str | None = None


def save(db: Connection, command: StaffCommand) -> None:
    if command.how is How.REACTION and not (command.person.role.is_staff and _base(db, command)):
        return  # An emoji can be meant in many ways.
    base = _base_to_teach(db, command)
    typed = command.text if command.how is How.TYPED else ""
    if command.subject is not None:  # As in "!save 2 boats at once?"
        typed = f"{command.subject} {typed}"
    question, _, answer = (part.strip() for part in typed.partition(BETWEEN))
    if question and answer:
        link = None if command.place.is_dm else command.link
        _offer(db, command, base, question, answer, Credit(command.person, link=link), [])
    elif handover := _handover_in(db, command):
        _offer_handover(db, command, base, handover, question)
    else:
        said = _answer_meant_by(db, command)
        credit = Credit(said.person, link=None if command.place.is_dm else said.link)
        sources = [source("answer", said.person, message_id=said.id)]
        if not question:
            question, asked = _question_before(db, command, base, said)
            credit, sources = replace(credit, asked_by=asked["person"]), [*sources, asked]
        _offer(db, command, base, question, answer or said.text, credit, sources)


def reword(db: Connection, command: StaffCommand) -> None:
    """The new draft has a new number, so that an earlier button cannot save what nobody saw."""
    base, id = _base_to_teach(db, command), _draft_in(command)
    question, between, answer = (part.strip() for part in command.text.partition(BETWEEN))
    if not (between and (question or answer)):
        raise BotworkerError(tr(HOW_TO_REWORD, id=id))
    _require_shown_here(db, command, id)
    old, credit = store.take_draft(db, base, id)
    sources = saving_sources.of_draft(db, command.bot.id, id)
    if question and question != old.question:
        credit = replace(credit, asked_by=None)
        sources = [one for one in sources if one["part"] != "question"]
    _offer(db, command, base, question or old.question, answer or old.answer, credit, sources)


def keep(db: Connection, command: StaffCommand) -> str:
    return tr(SAVED, id=_keep(db, command).id)


def keep_and_tell(db: Connection, command: StaffCommand) -> str:
    saved = _keep(db, command)
    return tr(SAVED_AND_TOLD, id=saved.id, told=teaching.tell_askers(db, saved))


def discard(db: Connection, command: StaffCommand) -> str:
    store.take_draft(db, _base_to_teach(db, command), _draft_in(command))
    return tr(DISCARDED)


def _keep(db: Connection, command: StaffCommand) -> store.SavedAnswer:
    base, id = _base_to_teach(db, command), _draft_in(command)
    _require_shown_here(db, command, id)
    return teaching.keep_draft(db, base, id)


def _offer(
    db: Connection,
    command: StaffCommand,
    base: str,
    question: str,
    answer: str,
    credit: Credit,
    sources: list[Source],
) -> None:
    try:
        words = parse_config(Words, {"question": question, "answer": answer})
    except Invalid:
        limits = {"question": MAX_QUESTION_CHARS, "answer": store.MAX_ANSWER_CHARS}
        raise BotworkerError(tr(TOO_LONG, **limits)) from None
    id = store.add_draft(db, base, words, credit)
    choices = [
        Choice(tr("Save"), "keep", id, "✅"),
        Choice(tr("Save and tell those who asked"), "tell", id, "📣"),
        Choice(tr("Discard"), "discard", id, "❌"),
    ]
    post_to(
        db,
        command.bot.id,
        command.place,
        tr(DRAFT, id=id, **vars(words)),
        key=saving_sources.key_of(id),
        why="a moderator wants to save an answer",
        choices=choices,
        about=str(command.person if command.place.is_dm else credit.author or command.person),
        noting={saving_sources.KEY: sources},
    )


def _offer_handover(db: Connection, command: StaffCommand, base: str, id: int, asked: str) -> None:
    proposal = saving_handovers.proposal_from(db, id)
    if proposal.bot_id != command.bot.id:
        raise BotworkerError(tr(HOW_TO_SAVE))
    if not asked and (proposal.is_private or not proposal.question):
        raise BotworkerError(tr(ASKED_IN_PRIVATE) if proposal.is_private else tr(WHICH_QUESTION))
    typed = _typed_answer_in(command)
    question, answer = asked or proposal.question, typed.text if typed else proposal.answer
    words = Words.model_construct(question=question, answer=answer)
    credit = saving_handovers.credit_for(db, id, words, command.person)
    _offer(db, command, base, question, answer, credit, saving_handovers.sources_of(db, id, words))


def _base(db: Connection, command: StaffCommand) -> str | None:
    base: str | None = get_bot(db, command.bot.username)["knowledge"]
    return base


def _base_to_teach(db: Connection, command: StaffCommand) -> str:
    if not command.person.role.is_staff:
        raise BotworkerError(tr(ONLY_STAFF))
    if not (base := _base(db, command)):
        raise BotworkerError(tr(NO_BASE))
    return base


def _draft_in(command: StaffCommand) -> int:
    if command.subject is None or command.subject >= 2**31:
        raise BotworkerError(tr(WHICH_DRAFT, command=command.name))
    return command.subject


def _require_shown_here(db: Connection, command: StaffCommand, id: int) -> None:
    """Or a guessed number could bring out the words of a closed channel, or save them unseen."""
    if command.bot.id not in offers.offered_by(db, command.place, "keep", id):
        raise BotworkerError(tr(store.NO_DRAFT))


def _handover_in(db: Connection, command: StaffCommand) -> int | None:
    """That of a notice in the staff place, or of the `!answer` that a moderator typed there."""
    if typed := _typed_answer_in(command):
        return typed.subject
    offered = offers.choices_of(db, command.turn_id)
    return next((choice.subject for choice in offered if choice.command == "answer"), None)


def _typed_answer_in(command: StaffCommand) -> commands.Typed | None:
    typed = commands.parse(command.about.body, command.bot.name) if command.about else None
    is_answer = typed and typed.name == "answer" and typed.text and 0 < (typed.subject or 0) < 2**31
    return typed if is_answer else None


def _answer_meant_by(db: Connection, command: StaffCommand) -> _Said:
    if command.turn_id is not None:
        raise BotworkerError(tr(NOT_MY_OWN))
    if (about := command.about) and about.body.strip():
        author = Person(command.place.platform, str(about.user_id), about.username)
        said = _Said(about.body, author, command.about_link, command.about_id)
    elif command.about_id:  # Telegram sends no text with a reaction.
        heard = [one for one in _heard(db, command, command.about_id) if one.text.strip()]
        said = _said(heard[-1] if heard and heard[-1].message_id == command.about_id else None)
    else:  # The web chat has no replies, so there it means the latest message.
        is_local = command.place.platform == LOCAL
        heard = _heard(db, command, _AFTER_EVERY_MESSAGE) if is_local else []
        said = _said(heard[-1] if heard else None)
    if not (words := without_leading_mentions(said.text, command.bot.name).strip()):
        raise BotworkerError(tr(HOW_TO_SAVE))
    return replace(said, text=words)


def _said(message: ChatEvent | None) -> _Said:
    if message is None:
        raise BotworkerError(tr(HOW_TO_SAVE))
    return _Said(message.text, message.person, message.link, message.message_id)


def _question_before(
    db: Connection, command: StaffCommand, base: str, answer: _Said
) -> tuple[str, Source]:
    """And where it is from. It is a guess, which the moderator sees before anything is kept."""
    heard = _heard(db, command, answer.id) if answer.id else []
    replied_to = next((one.reply_to for one in heard if one.message_id == answer.id), None)
    earlier = [one for one in heard if one.person != answer.person and one.text.strip()]
    asking = [one for one in earlier if "?" in one.text or one.opens_thread]
    if replied_to:
        asking += [one for one in _heard(db, command, replied_to) if one.message_id == replied_to]
    if asking and (words := without_mentions_of(asking[-1].text, command.bot.username).strip()):
        asked = source("question", asking[-1].person, message_id=asking[-1].message_id)
        return words[:MAX_QUESTION_CHARS], asked
    here = f"{command.place.platform}:ch:{command.place.channel}:"
    values = {"base": base, "author": str(answer.person), "here": here}
    gap: Any = db.execute(_LATEST_GAP, values).first()
    if gap is None:
        raise BotworkerError(tr(WHICH_QUESTION))
    return gap.question, source("question", gap.person, turn_id=gap.turn_id)


def _heard(db: Connection, command: StaffCommand, message_id: str) -> list[ChatEvent]:
    """That message and those before it, as far as the bot has kept them. Commands are left out."""
    if command.place.is_dm:
        return []
    chat = chat_activities()[command.place.platform]
    heard = chat.heard_around(db, command.bot, command.place, message_id, _LOOK_BACK, 0)
    return [one for one in heard if not commands.parse(one.text, command.bot.name)]
