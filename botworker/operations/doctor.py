"""Why a bot might not answer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection

from botworker import database
from botworker.activities.checkup import checkup_of
from botworker.bots import store
from botworker.bots.labels import STEP_TITLES, activity_label, labelled
from botworker.bots.masking import scrubbed
from botworker.budget.caps import Scope
from botworker.budget.pacing import bots_holding_back
from botworker.budget.share import shares
from botworker.conversations.wording import check_wording
from botworker.core.bot import APPROVALS, BOT_FIELDS, Bot, BotSettings, bot_in
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.money import usd
from botworker.core.registry import chat_activities, installed_activities
from botworker.core.text import as_name
from botworker.core.turn import CHAT_QUEUE, Mode, Outcome
from botworker.database.heartbeats import live_processes
from botworker.engine.records import list_turns
from botworker.knowledge.bases.store import list_bases
from botworker.middleware.entries import PipelineConfig, check_pipeline, short_name
from botworker.operations.advice import (
    catalogue_problems,
    fallback_warnings,
    model_warnings,
    own_model,
    step_problems,
    surprises,
    tool_problems,
)
from botworker.operations.alerts.problems import is_stuck
from botworker.operations.failing_models import failing_models_in_use
from botworker.operations.services import check_postgres, check_redis, disk_problem
from botworker.operations.status import NEEDED_ROLES
from botworker.platforms.activity import installed_platforms
from botworker.platforms.places.requests import command_to_allow, list_places
from botworker.providers.selection import workers_settings
from botworker.tools import catalog
from config.models import ModelSettings
from config.settings import SettingsError

REQUESTS_SHOWN = 3

Level = Literal["ok", "warning", "problem"]
Remarks = Iterator[tuple[Level, str]]


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    message: str


def examine_site() -> list[Finding]:
    """The services and the processes. The Status page shows the same."""
    findings = []
    if problem := disk_problem():
        findings.append(Finding("problem", "disk", problem))
    for subject, check in (("postgres", check_postgres), ("redis", check_redis)):
        try:
            check()
            findings.append(Finding("ok", subject, "reachable"))
        except (BotworkerError, SettingsError) as error:
            findings.append(Finding("problem", subject, str(error)))
    if not _lacks_postgres(findings):
        with database.connect() as db:
            findings += _processes(live_processes(db))
            if is_stuck(db):
                findings.append(Finding("problem", "queue", "a message has waited over a minute"))
    return findings


def _lacks_postgres(findings: list[Finding]) -> bool:
    return any((f.subject, f.level) == ("postgres", "problem") for f in findings)


def examine(username: str | None = None) -> list[Finding]:
    if _lacks_postgres(findings := examine_site()):
        return findings

    try:
        check_wording()
    except BotworkerError as error:
        findings.append(Finding("problem", "wording", str(error)))

    with database.connect() as db:
        findings += map(_circuit, failing_models_in_use(db))
        findings += (
            Finding("warning", f"knowledge {base.name}", f"its refresh failed: {base.problem}")
            for base in list_bases(db)
            if base.problem
        )
        models = workers_settings(db)
        bots = [store.get_bot(db, username)] if username else store.list_bots(db)
        if not bots:
            findings.append(Finding("warning", "bots", "there are none; see `botworker bots add`"))
        faults = catalogue_problems(bot["language"] for bot in bots)
        findings += (Finding("warning", "languages", fault) for fault in faults)
        sources = catalog.survey()
        findings += (_tool_server(source) for source in sources if source.kind == "mcp")
        for record in bots:
            remarks = _bot(db, record, models, sources)
            findings += [Finding(level, f"@{record['username']}", text) for level, text in remarks]
    return findings


def activity_reports(db: Connection, bots: list[store.Record]) -> list[dict[str, Any]]:
    """For each activity that connects to something outside, how that stands."""
    reports = [
        {
            "bot": bot["username"],
            "activity": activity.label,
            "trouble": checkup_of(kind).trouble(db, bot["id"]),
            "facts": checkup_of(kind).facts(db, bot["id"]),
        }
        for bot in bots
        for kind, activity in installed_activities().items()
        if bot["is_active"] and bot["activities"].get(kind, {}).get("is_enabled")
    ]
    return [report for report in reports if report["trouble"] or report["facts"]]


def _processes(processes: list[dict[str, Any]]) -> Iterator[Finding]:
    for role in NEEDED_ROLES:
        alive = [process for process in processes if process["role"] == role]
        if not alive:
            yield Finding(
                "problem",
                role,
                f"not running, or frozen; start `botworker up` or `botworker {role}`",
            )
        elif role == "worker" and all(CHAT_QUEUE not in p["details"]["queues"] for p in alive):
            yield Finding("problem", role, f"none serves the {CHAT_QUEUE} queue")
        else:
            yield Finding("ok", role, f"{len(alive)} running")


def _circuit(circuit: dict[str, Any]) -> Finding:
    since = f"{circuit['since'].astimezone():%H:%M:%S}"
    if circuit["is_old_news"]:
        message = f"it failed when it was last asked, and may work by now: {circuit['error']}"
        return Finding("warning", circuit["model"], message)
    state = "its circuit is open" if circuit["is_open"] else "it is failing"
    message = f"{state}, since {since}: {circuit['error']}"
    return Finding("problem" if circuit["is_open"] else "warning", circuit["model"], message)


def _tool_server(source: catalog.Source) -> Finding:
    """A bot that needs a broken one has a problem of its own."""
    if source.problem:
        return Finding("warning", f"MCP {source.name}", source.problem)
    return Finding("ok", f"MCP {source.name}", f"{len(source.tools)} tools")


def _bot(
    db: Connection, record: store.Record, models: ModelSettings, sources: list[catalog.Source]
) -> Remarks:
    bot = Bot(*(record[name] for name in BOT_FIELDS))
    if not bot.is_active:
        yield "warning", f"it is disabled; see `botworker bots enable {bot.username}`"
        return
    yield from _activities(db, bot, record["activities"])
    yield from _places(db, record)
    yield from _pipelines(record)
    yield from (("warning", surprise) for surprise in surprises(record))
    yield from (("problem", problem) for problem in step_problems(record))
    yield from (("problem", problem) for problem in tool_problems(record, sources))
    yield from _approvals(record, sources)
    yield from _model_and_budget(record, models)
    yield from _unasked_work(db, record)
    real_turns = (turn for turn in list_turns(db, bot_id=bot.id) if turn["mode"] == Mode.NORMAL)
    if turn := next(real_turns, None):
        if turn["outcome"] == Outcome.FAILED:
            yield "problem", f"its last turn ({turn['id']}) failed: {turn['reason']}"
        elif turn["state"] == "paused":
            yield "ok", f"its last turn ({turn['id']}) has paused: {turn['reason']}"
        elif turn["outcome"] == Outcome.OVER_BUDGET or (turn["reason"] and not turn["outcome"]):
            yield "warning", f"its last turn ({turn['id']}) got no answer: {turn['reason']}"


def _activities(db: Connection, bot: Bot, activities: dict[str, Any]) -> Remarks:
    if not activities:
        yield "problem", "it has no activity, so it never speaks; turn on Local chat"
    for kind, row in activities.items():
        activity, label = installed_activities().get(kind), activity_label(kind)
        if not row["is_enabled"]:
            yield "warning", f"{label}: it is turned off"
        elif activity is None:
            yield "problem", f"{label}: no such activity is installed"
        else:
            if trouble := checkup_of(kind).trouble(db, bot.id):
                yield "problem", f"{label}: {trouble}"
            for name, fact in checkup_of(kind).facts(db, bot.id).items():
                yield "ok", f"{label}: {name}: {fact}"
            try:
                for obstacle in checkup_of(kind).obstacles(db, bot, row["config_json"]):
                    yield "warning", f"{label}: {obstacle}"
                activity.check(db, row["config_json"])
            except Invalid as error:
                wrong = scrubbed(labelled(error, activity.Config), row)
                yield "problem", f"{label}: a setting is wrong: {wrong}"


def _places(db: Connection, record: store.Record) -> Remarks:
    for name, platform in installed_platforms().items():
        row = record["activities"].get(f"{name}_chat", {})
        if not row.get("is_enabled"):
            continue
        with suppress(Invalid):  # `_activities` reports it.
            if platform.Config.parse(row["config_json"]).open_to_anyone:
                continue
        places = [p for p in list_places(db, record["username"]) if p.place.startswith(f"{name}:")]
        asked = [one for one in places if one.state == "requested"]
        for one in asked[:REQUESTS_SHOWN]:
            what = f"the {one.kind} {as_name(one.name or one.place)}"
            yield (
                "warning",
                f"{what} asks to be served; run `{command_to_allow(one.place, one.bot)}`",
            )
        if asked[REQUESTS_SHOWN:]:
            yield (
                "warning",
                f"there are more requests on {platform.label}; see `botworker places list`",
            )
        if not any(one.state != "denied" for one in places):
            step = "write to the bot there, then accept that place with `botworker places allow`"
            yield "warning", f"no place on {platform.label} is accepted yet; {step}"


def _approvals(record: store.Record, sources: list[catalog.Source]) -> Remarks:
    tools = catalog.granted_in(bot_in(record)[1].grants, sources) if record["tools"] else []
    for rule in APPROVALS:
        if names := [tool.label for tool in tools if tool.approval == rule]:
            yield "ok", f"tools with approval {rule}: {', '.join(names)}"
    if not record["staff_place"] and any(tool.approval == "moderator" for tool in tools):
        yield "warning", "it has no staff place, so moderators see its requests only in the web app"


def _pipelines(record: store.Record) -> Remarks:
    try:
        check_pipeline({"middleware": record["middleware"]})
    except Invalid as error:
        yield "problem", scrubbed(labelled(error, BotSettings), record["middleware"])
    chats = [chat.type for chat in chat_activities().values()]
    steps: dict[str, set[str]] = {}
    for kind, row in record["activities"].items():
        if kind in chats and row["is_enabled"]:
            with suppress(Invalid):  # `_activities` reports it.
                entries = PipelineConfig.parse(row["config_json"]).middleware
                steps[kind] = {short_name(entry.name) for entry in entries}
    for kind, own in steps.items():
        if missing := set().union(*steps.values()) - own:
            titles = sorted(STEP_TITLES.get(name, name) for name in missing)
            yield (
                "warning",
                (
                    f"{activity_label(kind)}: it lacks {', '.join(titles)}, which another chat "
                    'activity has; those under "Steps for every activity" run for all of them'
                ),
            )


def _unasked_work(db: Connection, record: store.Record) -> Remarks:
    [share] = shares(db, [record])
    if share.problem:
        yield "warning", share.problem
    elif share.cap.spent:
        yield "ok", str(share.cap)
    if record["id"] in bots_holding_back(db):
        limit = record["unasked_posts_per_hour"]
        yield (
            "warning",
            f"posts wait for its limit of {limit} unasked posts an hour",
        )


def _model_and_budget(record: store.Record, models: ModelSettings) -> Remarks:
    yield from (("warning", warning) for warning in fallback_warnings(record, models))
    try:
        model = own_model(record, models)
    except BotworkerError as error:
        yield "problem", str(error)
        return
    yield from (("warning", warning) for warning in model_warnings(model, models))
    if record["is_spent"]:
        period = "daily" if Scope.MEMBER in record["budget_problem"] else "weekly"
        yield "problem", f"the {period} budget is used up: {record['budget_problem']}"
    else:
        spent, budget = usd(record["weekly_spend_usd"]), usd(record["weekly_budget_usd"])
        yield "ok", f"{model.key}, {spent} of {budget} spent this week"
