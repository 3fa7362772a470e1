"""The fault benchmark's bot with a tool, and the check that no step of its turns is repeated."""

import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

from benchmarks.workloads import free_bot, write
from tests.support.provider import Say, use
from tests.tools.custom_tools import NOTE, lines_in


class Errands:
    """A model that calls a tool twice, one call after the other, and then answers."""

    def __init__(self, site):
        self.site, self.file, self.told, self._held = site, site.folder / "runs", {}, {}
        self.bot = free_bot(site, "tools", self, tools=[NOTE])

    def __call__(self, call):
        question = [m["content"] for m in call.messages if m["role"] == "user"][-1].split()[-1]
        self.told |= {f"{question}/{step}": text for step, text in enumerate(call.results)}
        if (step := len(call.results)) == 2:
            answer = Say(f"re: {question}", delay=0.05)
            if question not in self._held:
                return answer
            is_reached, may_go_on = self._held[question]
            is_reached.set()
            return replace(answer, hold=may_go_on)
        return use("Note", file=str(self.file), result=f"{question}/{step}", seconds=0.3)

    @contextmanager
    def one_under_way(self, user):
        """For as long as the block lasts, a turn has run its tools and has no answer yet."""
        question = f"{user.username}-{len(self._held)}-held"
        is_reached, may_go_on = self._held[question] = threading.Event(), threading.Event()
        write(self.site, (user, self.bot, question))
        is_reached.wait(120)  # Another fault may have ended the turn.
        try:
            yield
        finally:
            may_go_on.set()

    def audit(self):
        """A model call that was in flight at a crash is made again. One that had ended is not.

        A tool that a crash cut off is not run again, and the model must be told so.
        """
        runs = Counter(line["result"] for line in lines_in(self.file))
        unknown = {step for step, text in self.told.items() if "is unknown" in text}
        paid = """SELECT count(*) FROM ai_requests WHERE bot_id = %s AND status = 'success'
            GROUP BY metadata_json ->> 'turn_id'"""
        return {
            "tool_runs": runs.total(),
            "unknown_outcomes": len(unknown),
            "unknown_and_never_ran": len(unknown - set(runs)),
            "skipped_unsaid": len(set(self.told) - unknown - set(runs)),
            "ran_twice": runs.total() - len(runs),
            "paid_twice": sum(max(turn.count - 3, 0) for turn in self.site.sql(paid, self.bot.id)),
        }
