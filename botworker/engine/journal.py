"""The steps that a turn has finished, so that a second run of it repeats none of them.

A model's answer is written by the statement that settles its cost, and the rows are deleted by the
one that ends the turn. So the journal costs an ordinary turn no round trip.
"""

import json
from dataclasses import asdict

from pydantic import TypeAdapter

from botworker.budget.ledger import JournalStep
from botworker.core.message import Message
from botworker.core.turn import Turn
from botworker.providers.completion import Completion, Stop


class Journal:
    def __init__(self, turn: Turn) -> None:
        self._stored = [json.loads(step) for step in turn.journal]
        self._taken = 0

    def stored_answer(self) -> Completion | None:
        """The next answer, if an earlier run of the turn has paid for it."""
        if self._taken >= len(self._stored):
            return None
        step = self._stored[self._taken]
        self._taken += 1
        return Completion(TypeAdapter(Message).validate_python(step["answer"]), Stop(step["stop"]))

    def step_for(self, completion: Completion) -> JournalStep:
        self._taken += 1
        step = {"answer": asdict(completion.message), "stop": completion.stop}
        return JournalStep(self._taken, json.dumps(step))
