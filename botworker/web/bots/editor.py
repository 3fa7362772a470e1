"""The bot list and the editor."""

from dataclasses import replace
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from botworker import database
from botworker.activities.announcements.deliveries import latest_deliveries
from botworker.bots import store
from botworker.bots.directory import Directory
from botworker.bots.labels import STEP_TITLES
from botworker.bots.masking import masked
from botworker.bots.spec import SETTINGS, parse_spec
from botworker.bots.versions import difference, sign_as
from botworker.core.errors import Invalid
from botworker.engine.records import rehearsed_posts
from botworker.engine.schedules.records import list_schedules
from botworker.insights.ratings import rates_by_bot
from botworker.knowledge.bases.store import base_names
from botworker.operations.advice import describe_model, suggested_member_cap, warnings_for
from botworker.operations.doctor import activity_reports
from botworker.operations.playground import usual_setting
from botworker.providers.selection import usable_providers, workers_settings
from botworker.web.access import Admin
from botworker.web.bots import form, steps
from botworker.web.pages import Form, RowId, redirect, render

router = APIRouter(include_in_schema=False)


@router.get("/admin/bots")
def bot_list(request: Request, _: Admin) -> Response:
    with database.connect() as db:
        bots, rates = store.list_bots(db), rates_by_bot(db)
    labels = {section.kind: section.label for section in form.sections()}
    return render(request, "bots/list.html", bots=bots, labels=labels, rates=rates)


@router.get("/admin/bots/new")
def new_bot(request: Request, _: Admin) -> Response:
    with database.connect() as db:
        suggested = {"member_daily_budget_usd": suggested_member_cap(workers_settings(db))}
    return _editor(request, suggested | {"activities": {"local_chat": {"is_enabled": True}}})


@router.get("/admin/bots/{bot_id}")
def edit_bot(request: Request, _: Admin, bot_id: RowId) -> Response:
    with database.connect() as db:
        bot = store.bot_with_id(db, bot_id)
        schedules = list(list_schedules(db, bot, datetime.now(UTC)))
    facts = {key: bot[key] for key in ("inherited_at", "is_named_like_a_member")}
    facts |= {"version": store.version_of(bot), "runs": schedules}
    return _editor(request, masked(bot) | facts)


@router.get("/admin/api/bot-editor/model")
def model_in_use(_: Admin, provider: str = "", model: str = "") -> Response:
    with database.connect() as db:
        models = workers_settings(db)
    return PlainTextResponse(describe_model({"provider": provider, "model": model[:100]}, models))


@router.post("/admin/api/bot-editor")
def save_bot(viewer: Admin, sent_form: form.SentForm) -> Response:
    """The page stays as it is until this succeeds, so nothing that was typed is lost."""
    with database.transaction() as db:
        sign_as(db, viewer.username)
        saved = store.bot_with_id(db, sent_form.bot_id) if sent_form.bot_id else None
        fields = form.read_form(sent_form, saved, Directory.load(db))
        if saved is None:
            if "username" not in fields:
                raise Invalid({"username": "choose a username"})
            bot = store.create_bot(db, fields)
        else:
            version = "".join(sent_form.values.get("version", []))
            changes = parse_spec(fields).model_dump()
            try:
                bot = store.update_bot(db, saved["username"], changes, version)
            except store.Outdated as error:
                undone = difference(db, saved, saved | changes).consequences
                said = " ".join(
                    [str(error), *(["If you overwrite it:", *undone] if undone else [])]
                )
                return JSONResponse({"error": said, "version": store.version_of(saved)}, 409)
    url = f"/admin/bots/{bot['id']}"
    notice = redirect(url, f"Saved @{bot['username']}.").headers["set-cookie"]
    return JSONResponse({"url": url}, headers={"Set-Cookie": notice})


@router.post("/admin/bots/{bot_id}/active")
def switch_bot(viewer: Admin, bot_id: RowId, sent: Form) -> Response:
    active = sent.get("active") == "on"
    with database.transaction() as db:
        username = store.bot_with_id(db, bot_id)["username"]
        sign_as(db, viewer.username)
        store.set_active(db, username, active)
    return redirect("/admin/bots", f"{'Enabled' if active else 'Disabled'} @{username}.")


@router.post("/admin/bots/{bot_id}/delete")
def delete_bot(_: Admin, bot_id: RowId) -> Response:
    with database.transaction() as db:
        username = store.bot_with_id(db, bot_id)["username"]
        store.delete_bot(db, username)
    return redirect("/admin/bots", f"Deleted @{username}.")


def _editor(request: Request, bot: store.Record) -> Response:
    with database.connect() as db:
        directory = Directory.load(db)
        reports = activity_reports(db, [bot] if bot.get("id") else [])
        rehearsed = rehearsed_posts(db, bot) if bot.get("id") else []
        deliveries = latest_deliveries(db, bot["id"]) if bot.get("id") else []
        models, bases = workers_settings(db), tuple(base_names(db))
        trial_chat, trial_room = usual_setting(db, bot["activities"])
    usable = tuple(usable_providers(models))
    choices = {"provider": usable, "knowledge": bases}
    return render(
        request,
        "bots/edit.html",
        trial_chat=trial_chat,
        trial_room=trial_room,
        reports=reports,
        rehearsed=rehearsed,
        deliveries=deliveries,
        bot=bot,
        directory=directory,
        warnings=warnings_for(bot, models) if bot.get("id") else [],
        model_in_use=describe_model(bot, models),
        controls=form.BOT | {k: replace(form.BOT[k], options=v) for k, v in choices.items()},
        settings=SETTINGS,
        fallback_controls=[replace(form.FALLBACK[0], options=usable), *form.FALLBACK[1:]],
        step_controls=form.STEP,
        step_fields=form.step_fields(),
        sections=form.sections(),
        offered=list(steps.offered_steps()),
        titles=STEP_TITLES,
    )
