"""The fault benchmark's moderator, who decides through the API and keeps a log of their own."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2

from tests.support.provider import Say, use
from tests.tools.custom_tools import lines_in


class Moderation:
    """Also the model of a bot that makes two calls, one after the other, which each need a yes."""

    def __init__(self, file, seed):
        self.file, self.seed, self.told = file, seed, {}
        self.approved, self.denied, self.ran_early = set(), set(), set()
        self.is_over = threading.Event()

    def __call__(self, call):
        # An earlier question that still waits has no answer, so it is joined with this one.
        question = [m["content"] for m in call.messages if m["role"] == "user"][-1].split()[-1]
        self.told |= {f"{question}/{step}": text for step, text in enumerate(call.results)}
        if (step := len(call.results)) == 2:
            return Say(f"re: {question}", delay=0.05)
        return use("Note", file=str(self.file), result=f"{question}/{step}", seconds=0.1)

    def decide_until_over(self, http):
        """A decision that a fault has swallowed is still listed, and so is made again."""
        with ThreadPoolExecutor(2) as pool:
            while not self.is_over.wait(0.5):
                with suppress(httpx2.HTTPError):
                    for request in http.get("/admin/api/approvals").raise_for_status().json():
                        self._decide(http, pool, request)

    def _decide(self, http, pool, request):
        """Each yes is sent twice at once. Each no is followed by a yes that comes too late."""
        call, url = request["arguments"]["result"], f"/admin/api/approvals/{request['id']}"
        if random.Random(f"{self.seed} {call}").random() < 0.25:
            self.denied.add(call)
            if http.post(f"{url}/deny").status_code == 200:
                http.post(f"{url}/approve")
            return
        if call not in self.approved and call in self._runs():
            self.ran_early.add(call)
        self.approved.add(call)
        list(pool.map(http.post, [f"{url}/approve"] * 2))

    def audit(self):
        runs = self._runs()
        unknown = {call for call, text in self.told.items() if "is unknown" in text}
        return {
            "approved": len(self.approved),
            "denied": len(self.denied),
            "ran_without_yes": len((set(runs) - self.approved) | self.ran_early),
            "ran_twice_on_one_yes": runs.total() - len(runs),
            "yes_lost": len(self.approved - set(runs) - unknown),
        }

    def _runs(self):
        return Counter(line["result"] for line in lines_in(self.file))
