"""What is running, and the buttons that nudge it."""

import redis
from fastapi import APIRouter, HTTPException, Request, Response

from botworker import database
from botworker.bots.roster import refresh_rosters
from botworker.middleware.url_cache import clear_cache
from botworker.operations import status
from botworker.operations.alerts.incidents import recent_incidents, review
from botworker.operations.doctor import examine_site
from botworker.web.access import Admin
from botworker.web.pages import redirect, render
from config.settings import settings

router = APIRouter(prefix="/admin/status", include_in_schema=False)


@router.get("")
def status_page(request: Request, _: Admin) -> Response:
    problems = [finding for finding in examine_site() if finding.level == "problem"]
    if all(finding.subject != "redis" for finding in problems):  # It would wait for Redis again.
        review()  # The page must be right also when beat is not there to watch.
    with database.connect() as db:
        values, incidents = status.read_status(db), recent_incidents(db)
    flower = request.base_url.replace(scheme="http", port=settings().flower_port, path="/")
    return render(
        request,
        "admin/status.html",
        flower=flower,
        incidents=incidents,
        problems=problems,
        **values,
    )


@router.post("/reload-bots")
def reload_bots(_: Admin) -> Response:
    refresh_rosters()
    return redirect(router.prefix, "The listener will reload the bot list.")


@router.post("/restart-listener")
def restart_listener(_: Admin) -> Response:
    with database.connect() as db:
        status.restart_listeners(db)
    return redirect(router.prefix, "The listener was told to restart. Messages wait for it.")


@router.post("/clear-cache")
def clear_url_cache(_: Admin) -> Response:
    try:
        pages = clear_cache()
    except redis.RedisError:
        raise HTTPException(503, "Redis is unavailable. Try again shortly.") from None
    return redirect(router.prefix, f"Dropped {pages} cached page{'' if pages == 1 else 's'}.")
