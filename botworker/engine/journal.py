"""A record of what a turn has already done, so that running it again repeats none of it.

A turn runs again when its worker dies, when it has had to wait, or when an operator retries it. It
then takes the model's answers and the tools' results from here, and neither pays nor acts twice.

Each entry is a row of the table `steps`, and its number says what it holds:

    1             the model's final answer
    100, 200, …   an answer that calls tools, which begins round 1, 2, …
    101, 102, …   the first, second, … call of round 1: that it was started, and later its result

The ledger writes a model's answer in the statement that records its cost, so neither can be stored
without the other. A turn that uses no tools therefore runs none of the SQL in this file.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any
from uuid import uuid4

from pydantic import TypeAdapter

from botworker import database
from botworker.budget.ledger import JournalEntry
from botworker.core.message import Message, Prompt, ToolCall
from botworker.core.turn import Turn, Wait
from botworker.providers.completion import Completion, Stop

FINAL, ROUND = 1, 100

# The entries to write. There are none if another worker has taken the turn over.
_ENTRIES_IF_OURS = """
    FROM (SELECT * FROM botworker.turns WHERE id = :turn_id FOR SHARE) t,
        unnest(CAST(:numbers AS integer[]), CAST(:contents AS text[])) entry (number, content)
    WHERE t.id = :turn_id AND t.token = :token
"""
# Marks calls as started. A mark that is already there is kept and returned, so of two workers that
# both believe they have the turn, only one finds its own token in the mark and starts the call.
# The token also lets a worker repeat this statement when its connection broke before the answer.
_BEGIN = database.Statement(f"""
    INSERT INTO botworker.steps AS old SELECT t.id, entry.number, entry.content {_ENTRIES_IF_OURS}
        AND (t.mode <> 'normal' OR (SELECT is_active FROM ai_bots WHERE id = t.bot_id))
    ON CONFLICT (turn_id, number) DO UPDATE SET step = old.step
    RETURNING number, step AS content
""")
# Replaces the marks with results. The commit does not wait for the disk: if Postgres crashes and
# loses a result, the mark is still there, and the call is reported as having an unknown outcome.
_END = database.Statement(f"""
    INSERT INTO botworker.steps SELECT t.id, entry.number, entry.content {_ENTRIES_IF_OURS}
    ON CONFLICT (turn_id, number) DO UPDATE SET step = excluded.step
    RETURNING set_config('synchronous_commit', 'off', true)
""")


@dataclass(frozen=True)
class ModelAnswer:
    """What a model said in one call."""

    answer: Message
    stop: Stop
    usd: float = 0
    calls: tuple[ToolCall, ...] = ()
    """The tool calls that are to be run. With none, this is the final answer."""
    key: str = ""
    """Random, and the start of the idempotency key of each call."""
    lost_images: bool = False
    prompt: Prompt | None = None
    """The prompt of the first round. A later run of the turn sends this one, even if the bot was
    edited meanwhile, since providers reject signed reasoning that follows a different prompt."""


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
        self._stored = {int(number): json.loads(entry) for number, entry in turn.journal}
        self._written: dict[int, Any] = {}
        self.round = 1
        self.latest: ModelAnswer | None = None
        """The answer that this run has last paid for."""

    @property
    def is_empty(self) -> bool:
        return not self._stored

    @property
    def has_rounds(self) -> bool:
        return ROUND in self._stored

    def stored_answer(self) -> ModelAnswer | None:
        """This round's answer, if an earlier run of the turn has paid for it."""
        entry = self._stored.get(self.round * ROUND) or self._stored.get(FINAL)
        return _reader().validate_python(entry) if entry else None

    def entry_for(self, prompt: Prompt, completion: Completion) -> JournalEntry:
        may_call = prompt.tools and not prompt.is_last and completion.stop is Stop.COMPLETE
        parts = completion.message.parts if may_call else ()
        calls = tuple(part for part in parts if isinstance(part, ToolCall))
        self.latest = ModelAnswer(
            completion.message,
            completion.stop,
            float(completion.cost or 0),
            calls,
            uuid4().hex if calls else "",
            prompt.lost_images,
            replace(prompt, files={}) if calls and self.round == 1 else None,
        )
        number = self.round * ROUND if calls else FINAL
        self._written[number] = asdict(self.latest)
        return JournalEntry(number, json.dumps(self._written[number]))

    def started_calls(self) -> Iterator[tuple[ToolCall, CallRecord]]:
        """Those of every run of the turn so far, each with what is known of its outcome."""
        entries = self._stored | self._written
        for number in sorted(entries):
            if number > ROUND and (index := number % ROUND - 1) >= 0:
                call = ToolCall(**entries[number - index - 1]["calls"][index])
                result = entries[number].get("result", {"text": "", "status": "unknown"})
                yield call, CallRecord(**result)

    def stored_result(self, index: int) -> CallRecord | None:
        entry = self._stored.get(self.number_of(index), {})
        return CallRecord(**entry["result"]) if "result" in entry else None

    def was_started(self, index: int) -> bool:
        return self.number_of(index) in self._stored

    def begin(self, indexes: Iterable[int]) -> set[int]:
        """Commit the intent to run these calls. Returns those that nobody has started before."""
        intent = json.dumps({"started_by": str(self._turn.token)})
        rows = self._write(_BEGIN, dict.fromkeys(indexes, intent))
        return {row.number - self.number_of(0) for row in rows if row.content == intent}

    def end(self, results: Mapping[int, CallRecord]) -> None:
        self._write(_END, {i: json.dumps({"result": asdict(one)}) for i, one in results.items()})

    def number_of(self, index: int) -> int:
        return self.round * ROUND + 1 + index

    def is_of_this_round(self, number: int) -> bool:
        return number // ROUND == self.round

    @database.retried
    def _write(self, statement: database.Statement, entries: Mapping[int, str]) -> list[Any]:
        numbers = list(map(self.number_of, entries))
        values = {"numbers": numbers, "contents": list(entries.values())}
        with database.connect() as db:
            rows = statement.all(db, values | {"turn_id": self._turn.id, "token": self._turn.token})
        if not rows:
            # The rows do not say why. Waiting changes nothing if the turn is no longer ours, and
            # otherwise its next run sees that the bot is off and ends it.
            raise Wait("the turn was stopped, or its bot was switched off", 0)
        self._written.update(zip(numbers, map(json.loads, entries.values()), strict=True))
        return rows


@cache
def _reader() -> TypeAdapter[ModelAnswer]:
    return TypeAdapter(ModelAnswer)
