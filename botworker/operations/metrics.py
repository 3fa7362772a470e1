"""Figures for Prometheus. They come from Postgres, so every web process reports the same."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import Connection, text

from botworker import database
from botworker.bots.store import list_bots
from botworker.budget import reports
from botworker.core.turn import Outcome
from botworker.operations.status import NEEDED_ROLES, STATES, read_status

QUANTILES = (0.5, 0.95, 0.99)

# Turns are pruned and retried, so a count of them all would not be a counter.
_RECENT = text(f"""
    SELECT outcome, count(*) AS turns, percentile_cont(ARRAY{list(QUANTILES)}) WITHIN GROUP (
        ORDER BY extract(epoch FROM finished_at - coalesce(retried_at, created_at))) AS seconds
    FROM botworker.turns
    WHERE state = 'done' AND finished_at > now() - interval '5 minutes' GROUP BY 1
""")


class Metrics:
    def collect(self) -> list[Metric]:
        with database.connect() as db:
            return [*_turns(db), *_backlog(db), *_usage(db), *_budgets(db)]


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"botworker_{name}", meaning, labels=labels)


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"botworker_{name}", meaning, labels=("provider", "model", *labels))


def _turns(db: Connection) -> Iterator[Metric]:
    recent = {row.outcome: row for row in db.execute(_RECENT)}
    turns = _gauge("recent_turns", "Turns that ended in the last 5 minutes.", "outcome")
    for outcome in map(str, Outcome):
        turns.add_metric([outcome], recent[outcome].turns if outcome in recent else 0)
    latency = _gauge(
        "recent_reply_seconds", "From message to reply, in the last 5 minutes.", "quantile"
    )
    if replied := recent.get(Outcome.REPLIED):
        for quantile, seconds in zip(QUANTILES, replied.seconds, strict=True):
            latency.add_metric([str(quantile)], seconds)
    yield from (turns, latency)


def _backlog(db: Connection) -> Iterator[Metric]:
    backlog = _gauge("backlog_turns", "Turns that have not ended.", "queue", "state")
    oldest = _gauge("oldest_waiting_seconds", "Age of the oldest turn not yet running.", "queue")
    status = read_status(db)
    for queue in status["queues"]:
        oldest.add_metric([queue["queue"]], queue["oldest_seconds"])
        for state in STATES:
            backlog.add_metric([queue["queue"], state], queue[state])
    inbox = _gauge("inbox_events", "Events that no listener has read yet.")
    inbox.add_metric([], status["backlog"]["inbox"])
    processes = _gauge("processes", "Processes with a fresh heartbeat.", "role")
    alive = Counter(process["role"] for process in status["processes"])
    for role in sorted({*NEEDED_ROLES, *alive}):
        processes.add_metric([role], alive[role])
    yield from (backlog, oldest, inbox, processes)


def _usage(db: Connection) -> Iterator[Metric]:
    calls = _counter("model_calls", "Requests in the ledger, failed ones too.")
    tokens = _counter("tokens", "Tokens in the ledger. Input includes cached input.", "kind")
    spend = _counter("spend_usd", "Cost in the ledger.")
    for usage in reports.usage_by_model(db, date.min):
        model = [usage["provider"], usage["model"]]
        calls.add_metric(model, usage["calls"])
        spend.add_metric(model, float(usage["cost_usd"]))
        for kind in ("input", "cached_input", "output"):
            tokens.add_metric([*model, kind], usage[f"{kind}_tokens"])
    yield from (calls, tokens, spend)


def _budgets(db: Connection) -> Iterator[Metric]:
    spent = _gauge("week_spend_usd", "Spent since Sunday 00:00 UTC.", "bot")
    budget = _gauge("week_budget_usd", "The weekly budget.", "bot")
    for bot in reports.budgets(db, list_bots(db)):
        spent.add_metric([bot["bot"]], float(bot["spent_usd"]))
        budget.add_metric([bot["bot"]], float(bot["budget_usd"]))
    yield from (spent, budget)
