"""A bot's test questions: keeping them, and asking them of the saved bot and of a draft."""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import Connection, text

from botworker.bots.spec import parse_spec
from botworker.bots.store import Record, editable_fields
from botworker.core.errors import BotworkerError, NotFound
from botworker.core.money import usd
from botworker.engine.records import get_turn
from botworker.insights.words import words_of
from botworker.operations.playground import try_draft, usual_setting

MAX_QUESTIONS = 100


def _by_line(value: Any) -> Any:
    lines = value.splitlines() if isinstance(value, str) else value
    return [str(one).strip() for one in lines if str(one).strip()] if type(lines) is list else lines


Phrases = Annotated[list[str], BeforeValidator(_by_line), Field(max_length=20)]


class Expectations(BaseModel):
    must_contain: Phrases = []
    must_not_contain: Phrases = []

    def faults_of(self, answer: str | None) -> list[str]:
        said = (answer or "").casefold()
        lacking = [f"it lacks “{one}”" for one in self.must_contain if one.casefold() not in said]
        having = [f"it has “{one}”" for one in self.must_not_contain if one.casefold() in said]
        return lacking + having


class NewQuestion(Expectations):
    question: str = Field(pattern=r"\S", max_length=16_000)


class Question(NewQuestion):
    id: int
    history: list[dict[str, str]] = Field(description="What was said before it.")


class Result(BaseModel):
    reply: str | None
    faults: list[str]
    cost_usd: Decimal
    worst_case_usd: Decimal


_ADD = text(f"""
    INSERT INTO botworker.test_questions
        (bot_id, person, question, history, must_contain, must_not_contain)
    SELECT :bot_id, :person, :question, CAST(:history AS jsonb),
        CAST(:must_contain AS text[]), CAST(:must_not_contain AS text[])
    WHERE (SELECT count(*) FROM botworker.test_questions WHERE bot_id = :bot_id) < {MAX_QUESTIONS}
""")
_RATED = text("""
    SELECT question, asked_by, (SELECT id FROM botworker.turns WHERE id = turn_id) AS turn_id
    FROM botworker.ratings WHERE id = :id AND bot_id = :bot_id AND question IS NOT NULL
""")
_MESSAGE = text("SELECT body FROM chat_messages WHERE id = CAST(:id AS bigint)")


def list_questions(db: Connection, bot_id: int) -> list[Question]:
    query = text("SELECT * FROM botworker.test_questions WHERE bot_id = :id ORDER BY id")
    return [Question.model_validate(dict(r)) for r in db.execute(query, {"id": bot_id}).mappings()]


def add_question(
    db: Connection,
    bot_id: int,
    new: NewQuestion,
    history: Sequence[Any] = (),
    person: str | None = None,
) -> None:
    values = vars(new) | {"bot_id": bot_id, "person": person, "history": json.dumps(list(history))}
    if not db.execute(_ADD, values).rowcount:
        raise BotworkerError(f"A bot can have {MAX_QUESTIONS} test questions. Remove one first.")


def keep_turn(db: Connection, turn_id: int, expected: Expectations) -> None:
    """With the conversation before it, unless that was a room's and holds other people's words."""
    turn = get_turn(db, turn_id)
    said = [one["content"] for one in _prompt_of(turn)]
    is_local = turn["activity"] == "local_chat"
    written = db.scalar(_MESSAGE, {"id": turn["event"].get("message_id")}) if is_local else None
    question = (written or "").strip() or words_of(db, turn_id).question or "".join(said[-1:])
    if not question.strip():
        raise BotworkerError(f"Turn {turn_id} had no message, or it is no longer kept.")
    new = NewQuestion(question=question[:16_000], **vars(expected))
    # Only a question that an operator wrote has no `person`. A digest holds members' words too.
    add_question(db, turn["bot_id"], new, _history_of(turn), turn["sender"] or "")


def keep_poorly_rated(db: Connection, bot_id: int, rating_id: int, expected: Expectations) -> None:
    rating = db.execute(_RATED, {"bot_id": bot_id, "id": rating_id}).first()
    if rating is None:
        raise NotFound("That rating was taken back, or its question is no longer kept.")
    history = _history_of(get_turn(db, rating.turn_id)) if rating.turn_id else []
    new = NewQuestion(question=rating.question, **vars(expected))
    add_question(db, bot_id, new, history, rating.asked_by or "")


def _prompt_of(turn: Record) -> list[Any]:
    """Empty if a step answered, or the trace is no longer kept."""
    return list((turn["trace"] or {}).get("prompt", {}).get("messages", ()))


def _history_of(turn: Record) -> list[Any]:
    return [] if turn["room"] else _prompt_of(turn)[:-1]


def remove_question(db: Connection, bot_id: int, id: int) -> None:
    delete = text("DELETE FROM botworker.test_questions WHERE bot_id = :bot_id AND id = :id")
    db.execute(delete, {"bot_id": bot_id, "id": id})


def start_run(db: Connection, saved: Record, draft: Any, user_id: int, *, live: bool) -> list[int]:
    """For each question, a turn of the saved bot and one of the draft. Only `live` ones cost."""
    if not (questions := list_questions(db, saved["id"])):
        raise BotworkerError("The bot has no test questions. Save a turn as one first.")

    def ask(fields: Any, one: Question) -> int:
        kind, room = usual_setting(db, parse_spec(fields).model_dump()["activities"])
        return try_draft(
            db,
            fields,
            saved,
            user_id,
            one.question,
            live=live,
            kind=kind,
            history=one.history,
            room_id=room,
        )

    return [ask(fields, one) for one in questions for fields in (editable_fields(saved), draft)]


def results_of(
    db: Connection, bot_id: int, turn_ids: Sequence[int]
) -> list[tuple[Question, Result, Result]] | None:
    """Each question with its old and its new answer. None until every turn has ended."""
    questions = list_questions(db, bot_id)
    if 2 * len(questions) != len(turn_ids):
        raise BotworkerError("The test questions have changed meanwhile. Run them again.")
    if any(get_turn(db, id)["state"] != "done" for id in reversed(turn_ids)):
        return None
    turns = [get_turn(db, id) for id in turn_ids]
    pairs = zip(questions, turns[::2], turns[1::2], strict=True)
    return [(one, _answer(one, old), _answer(one, new)) for one, old, new in pairs]


def _answer(question: Question, turn: Record) -> Result:
    trace = turn["trace"] or {}
    is_answered = turn["outcome"] == "replied" and trace.get("reply")
    why_not = f"it gives no answer: {turn['reason']}"
    return Result(
        reply=trace.get("reply"),
        faults=question.faults_of(trace.get("reply")) if is_answered else [why_not],
        cost_usd=turn["cost_usd"],
        worst_case_usd=Decimal(str(trace.get("worst_case_usd", 0))),
    )


def estimate_of(results: Sequence[tuple[Question, Result, Result]], *, has_tools: bool) -> str:
    """From a run that was not live."""
    most = sum((old.worst_case_usd + new.worst_case_usd for _, old, new in results), Decimal(0))
    more = " Tools really run, and each further step costs more." if has_tools else ""
    count = f"{len(results)} question{'' if len(results) == 1 else 's'}"
    return f"Asking {count} of the saved bot and of the draft costs at most {usd(most)}.{more}"
