"""The steps that a turn has finished, so that a second run of it repeats none of them.

A model's answer is written by the statement that settles its cost, and the rows are deleted by the
one that ends the turn. So the journal costs an ordinary turn no round trip.

The final answer has the number 1. An answer that calls tools begins a round and has the number 100,
200 and so on, and its calls follow as 101, 102 and so on.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any
from uuid import uuid4

from pydantic import TypeAdapter

from botworker import database
from botworker.budget.ledger import JournalStep
from botworker.core.message import Message, Prompt, ToolCall
from botworker.core.turn import Postponed, Turn
from botworker.providers.completion import Completion, Stop

FINAL, ROUND = 1, 100

_OURS = """
    FROM botworker.turns t, unnest(CAST(:numbers AS integer[]), CAST(:steps AS text[])) s (n, step)
    WHERE t.id = :turn_id AND t.token = :token
"""
# The primary key decides which worker may start a call, even if two think they have the turn.
# An intent holds the token, so that a repeat after a lost reply recognises its own.
_BEGIN = database.Statement(f"""
    INSERT INTO botworker.steps AS old SELECT t.id, n, s.step {_OURS}
        AND (t.mode <> 'normal' OR (SELECT is_active FROM ai_bots WHERE id = t.bot_id))
    ON CONFLICT (turn_id, number) DO UPDATE SET step = old.step
    RETURNING number, step
""")
# If a crash undoes this, the outcome counts as unknown. So the commit need not wait for the disk.
_END = database.Statement(f"""
    INSERT INTO botworker.steps SELECT t.id, n, s.step {_OURS}
    ON CONFLICT (turn_id, number) DO UPDATE SET step = excluded.step
    RETURNING set_config('synchronous_commit', 'off', true)
""")


@dataclass(frozen=True)
class Answer:
    """What a model said in one call."""

    answer: Message
    stop: Stop
    usd: float = 0
    calls: tuple[ToolCall, ...] = ()
    """Those that are to be run. With none, this is the final answer."""
    key: str = ""
    """Random, and the start of the idempotency key of each call."""
    lost_images: bool = False
    prompt: Prompt | None = None
    """In the first round, what was sent. It must not change: providers sign reasoning to it."""


@dataclass(frozen=True)
class CallRecord:
    """What became of one call of a tool."""

    text: str
    status: str = "ok"
    """Or `error` if the tool failed, `refused` if it was not run, or `unknown`."""
    ms: int = 0


class Journal:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._stored = {int(number): json.loads(step) for number, step in turn.journal}
        self.round = 1
        self.latest: Answer | None = None
        """The answer that this run has last paid for."""

    @property
    def is_empty(self) -> bool:
        return not self._stored

    @property
    def has_rounds(self) -> bool:
        return ROUND in self._stored

    def stored_answer(self) -> Answer | None:
        """This round's answer, if an earlier run of the turn has paid for it."""
        step = self._stored.get(self.round * ROUND) or self._stored.get(FINAL)
        return _reader().validate_python(step) if step else None

    def step_for(self, prompt: Prompt, completion: Completion) -> JournalStep:
        may_call = prompt.tools and not prompt.is_last and completion.stop is Stop.COMPLETE
        parts = completion.message.parts if may_call else ()
        calls = tuple(part for part in parts if isinstance(part, ToolCall))
        self.latest = Answer(
            completion.message,
            completion.stop,
            float(completion.cost or 0),
            calls,
            uuid4().hex if calls else "",
            prompt.lost_images,
            replace(prompt, files={}) if calls and self.round == 1 else None,
        )
        return JournalStep(self.round * ROUND if calls else FINAL, json.dumps(asdict(self.latest)))

    def stored_result(self, index: int) -> CallRecord | None:
        step = self._stored.get(self._number(index), {})
        return CallRecord(**step["result"]) if "result" in step else None

    def was_started(self, index: int) -> bool:
        return self._number(index) in self._stored

    def begin(self, indexes: Iterable[int]) -> set[int]:
        """Commit the intent to run these calls. Returns those that nobody has started before."""
        intent = json.dumps({"started_by": str(self._turn.token)})
        rows = self._write(_BEGIN, dict.fromkeys(indexes, intent))
        return {row.number - self._number(0) for row in rows if row.step == intent}

    def end(self, results: Mapping[int, CallRecord]) -> None:
        self._write(_END, {i: json.dumps({"result": asdict(one)}) for i, one in results.items()})

    def _number(self, index: int) -> int:
        return self.round * ROUND + 1 + index

    @database.retried
    def _write(self, statement: database.Statement, steps: Mapping[int, str]) -> list[Any]:
        values = {"numbers": list(map(self._number, steps)), "steps": list(steps.values())}
        with database.connect() as db:
            rows = statement.all(db, values | {"turn_id": self._turn.id, "token": self._turn.token})
        if not rows:  # Putting it off finds out which it was.
            raise Postponed("the turn was stopped, or its bot was switched off", 0)
        return rows


@cache
def _reader() -> TypeAdapter[Answer]:
    return TypeAdapter(Answer)
