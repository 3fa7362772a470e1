"""Members' reminders: the page, and the same for scripts."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from botworker import database
from botworker.built_in_tools import pending_reminders
from botworker.built_in_tools.pending_reminders import Reminder
from botworker.core.errors import NotFound
from botworker.web.access import Admin
from botworker.web.pages import RowId, redirect, render

router = APIRouter(tags=["Reminders"])

SHOWN = 100

About = Annotated[str, Query(description="A part of the member's or the bot's name.")]


@router.get("/admin/api/reminders")
def list_reminders(
    _: Admin, q: About = "", limit: Annotated[int, Query(ge=1, le=10_000)] = SHOWN
) -> list[Reminder]:
    """The reminders that have yet to be posted, the next one first."""
    with database.connect() as db:
        return pending_reminders.list_reminders(db, about=q.strip(), limit=limit)


@router.delete("/admin/api/reminders/{id}", status_code=204)
def cancel_reminder(_: Admin, id: RowId) -> None:
    """Cancel a reminder. Its member is not told."""
    with database.connect() as db:
        pending_reminders.cancel_reminder(db, id)


@router.get("/admin/reminders", include_in_schema=False)
def reminders_page(request: Request, viewer: Admin, q: str = "") -> Response:
    found = list_reminders(viewer, q, SHOWN + 1)
    return render(
        request, "admin/reminders.html", reminders=found[:SHOWN], has_more=len(found) > SHOWN, q=q
    )


@router.post("/admin/reminders/{id}/cancel", include_in_schema=False)
def cancel_by_form(viewer: Admin, id: RowId) -> Response:
    try:
        cancel_reminder(viewer, id)
    except NotFound as error:  # As after a double click.
        return redirect("/admin/reminders", str(error))
    return redirect("/admin/reminders", "The reminder is cancelled.")
