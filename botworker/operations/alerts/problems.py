"""What is wrong just now. No message here holds a member's words, a key, or a provider's text."""

import socket
from collections.abc import Iterator

from sqlalchemy import Connection, text

from botworker.activities.checkup import checkup_of
from botworker.bots.store import Record, list_bots
from botworker.budget.caps import this_week
from botworker.budget.pacing import bots_holding_back
from botworker.budget.share import shares
from botworker.core.errors import BotworkerError
from botworker.core.registry import installed_activities
from botworker.core.turn import CHAT_QUEUE
from botworker.database.heartbeats import dead_processes, live_processes, process_name
from botworker.knowledge.bases.store import PRUNE_ADVICE
from botworker.operations.advice import own_model, step_problems, tool_problems
from botworker.operations.alerts.budgets import budget_problems
from botworker.operations.alerts.problem import Problem
from botworker.operations.failing_models import failing_models_in_use
from botworker.operations.services import check_redis, disk_problem
from botworker.providers.selection import workers_settings
from botworker.staff.approvals.notices import link_to
from botworker.staff.approvals.records import unseen_by_staff
from botworker.staff.handovers.records import State, list_handovers, page_of
from botworker.tools.call_queue import queue_problems
from config.models import ModelSettings

# A restart takes less than this, and is not worth an alert.
RESTART_SECONDS = 20
STUCK_SECONDS = 60

_WITHOUT = {
    "listener": "bots hear no messages",
    "worker": "no message is answered",
    "beat": "schedules and clean-up stand still",
}
# A turn that waits for a provider or for the budget is not due, and so is not stuck.
_IS_STUCK = text(f"""
    SELECT EXISTS (
        SELECT FROM botworker.turns WHERE state = 'queued' AND queue = '{CHAT_QUEUE}'
            AND due_at < now() - interval '{STUCK_SECONDS} seconds'
    ) OR EXISTS (
        SELECT FROM botworker.turns WHERE state = 'ready' AND queue = '{CHAT_QUEUE}'
            AND due_at < now() - interval '{STUCK_SECONDS} seconds'
    ) OR EXISTS (
        SELECT FROM botworker.inbox WHERE activity = ANY(:activities)
            AND created_at < now() - interval '{STUCK_SECONDS} seconds'
    )
""")
_FAILED_REFRESHES = text("""
    SELECT name, problem, EXISTS (
        SELECT FROM botworker.knowledge_sources s
        JOIN botworker.knowledge_documents d ON d.source_id = s.id
        WHERE s.base_id = b.id AND d.missing_because IS NOT NULL
    ) FROM botworker.knowledge_bases b WHERE problem <> ''
""")


def site_problems(db: Connection) -> Iterator[Problem]:
    bots, models = [bot for bot in list_bots(db) if bot["is_active"]], workers_settings(db)
    yield from _processes(db)
    yield from budget_problems(db, bots, models)
    yield from _unasked_work(db, bots)
    yield from _models(db, bots, models)
    for name, problem, has_missing in db.execute(_FAILED_REFRESHES):
        advice = f". {PRUNE_ADVICE.format(name)}" if has_missing else ""
        message = f"The knowledge base {name} failed to refresh: {problem}{advice}"
        yield Problem(f"knowledge:{name}", message)
    for call in list_handovers(db, only_open=True):
        if call.state != State.TAKEN and call.bot:
            what = (
                "sees signs of a crisis"
                if call.state == State.CRISIS
                else "has called for a person"
            )
            yield Problem(f"handover:{call.id}", f"@{call.bot} {what}: {page_of(call)}")
    for request in unseen_by_staff(db):
        message = f"@{request.bot} waits for a moderator's yes: {link_to(request)}"
        yield Problem(f"approval:{request.id}", message)
    for bot in bots:
        for kind, activity in installed_activities().items():
            is_on = bot["activities"].get(kind, {}).get("is_enabled")
            if is_on and (trouble := checkup_of(kind).trouble(db, bot["id"])):
                message = f"@{bot['username']} on {activity.label}: {trouble}"
                yield Problem(f"{kind}:{bot['id']}", message, RESTART_SECONDS)


def is_stuck(db: Connection) -> bool:
    return bool(db.scalar(_IS_STUCK, {"activities": list(installed_activities())}))


def redis_problems() -> Iterator[Problem]:
    try:
        check_redis()
    except BotworkerError:
        yield Problem("redis", "Redis cannot be reached, so replies wait.", RESTART_SECONDS)


def disk_problems(_: Connection) -> Iterator[Problem]:
    if full := disk_problem():
        yield Problem("full", f"On {socket.gethostname()}: {full}")


def file_problems(db: Connection) -> Iterator[Problem]:
    """Only a worker can tell, since the files need to be on its host alone."""
    for bot in (bot for bot in list_bots(db) if bot["is_active"]):
        for lack in (*step_problems(bot), *tool_problems(bot)):
            message = f"@{bot['username']} on {socket.gethostname()}: {lack}."
            yield Problem(f"{bot['id']}:{lack}"[:500], message)


def tool_call_problems(_: Connection) -> Iterator[Problem]:
    """Those of this process, since each worker queues its own calls."""
    for name, problem in queue_problems():
        yield Problem(f"{name}:{problem}", f"The tool {name} on {process_name()} {problem}.")


def _processes(db: Connection) -> Iterator[Problem]:
    serving = {
        process["role"]
        for process in live_processes(db)
        if CHAT_QUEUE in process["details"].get("queues", [CHAT_QUEUE])
    }
    for role in _WITHOUT.keys() - serving:
        yield Problem(role, f"No {role} is running, so {_WITHOUT[role]}.", RESTART_SECONDS)
    for role, host, pid in dead_processes(db):
        if role in serving or role not in _WITHOUT:
            message = f"The {role} process {pid} on {host} has died or frozen."
            yield Problem(f"{role}:{host}:{pid}", message, RESTART_SECONDS)
    if is_stuck(db):
        yield Problem("queue", f"The queue is stuck: a message has waited over {STUCK_SECONDS} s.")


def _unasked_work(db: Connection, bots: list[Record]) -> Iterator[Problem]:
    holding_back = bots_holding_back(db)
    for bot, share in zip(bots, shares(db, bots), strict=True):
        name, own = f"@{bot['username']}", f"{bot['id']}:{this_week()}"
        if share.problem:
            yield Problem(f"unasked:{own}", f"{name}: {share.problem}.")
        if bot["id"] in holding_back:
            message = f'{name} has had posts waiting for an hour. Raise "Unasked posts an hour".'
            yield Problem(f"pace:{bot['id']}", message, 3600)


def _models(db: Connection, bots: list[Record], models: ModelSettings) -> Iterator[Problem]:
    for record in bots:
        try:
            own_model(record, models)
        except BotworkerError as error:
            message = f"@{record['username']} has no model: {error}"
            yield Problem(f"model:{record['id']}", message, RESTART_SECONDS)
    for circuit in failing_models_in_use(db):
        # What follows the colon is the provider's own text, which may quote a message or a key.
        model, cause = circuit["model"], circuit["error"].partition(": ")[0]
        if circuit["is_permanent"]:
            yield Problem(f"account:{model}", f"{model} cannot be used: {cause}.")
        else:
            # Bots with a fallback stop asking after one failure, so the count may stay low.
            grace = 0 if circuit["is_open"] else STUCK_SECONDS
            if circuit["failures"] > 1:
                yield Problem(
                    f"circuit:{model}", f"The circuit of {model} is open: {cause}.", grace
                )
