"""The messages that `watch` has flagged: the page for moderators, and the same for scripts."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Path, Query, Request, Response
from pydantic import BaseModel

from botworker import database
from botworker.staff.flags import review
from botworker.staff.flags.review import Flag
from botworker.web.access import Staff
from botworker.web.pages import redirect, render

router = APIRouter()

Id = Annotated[int, Path(ge=1, lt=2**63)]
OPEN_SHOWN, MARKED_SHOWN = 50, 20


class Mark(BaseModel, extra="forbid"):
    is_right: bool


@router.get("/admin/api/flags", tags=["Flags"])
def list_flags(
    viewer: Staff, marked: bool = False, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[Flag]:
    """The open flags, the newest first. With `marked`, those that a moderator has marked."""
    with database.connect() as db:
        return review.list_flags(db, marked=marked, limit=limit)


@router.post("/admin/api/flags/{id}", tags=["Flags"])
def mark_flag(viewer: Staff, id: Id, mark: Mark) -> Flag:
    """Say whether the rule was right. Nothing happens to the message or to its author."""
    with database.transaction() as db:
        review.mark(db, id, viewer.person, is_right=mark.is_right)
        return review.get_flag(db, id)


@router.get("/admin/flags", include_in_schema=False)
def flags_page(request: Request, viewer: Staff) -> Response:
    with database.connect() as db:
        flags = review.list_flags(db, marked=False, limit=OPEN_SHOWN)
        marked = review.list_flags(db, marked=True, limit=MARKED_SHOWN)
        count, scores = review.count_open(db), review.scores(db)
    shown: dict[str, Any] = {"flags": flags, "marked": marked, "count": count, "scores": scores}
    return render(request, "admin/flags.html", **shown)


@router.get("/admin/flags/{id}", include_in_schema=False)
def flag_page(request: Request, viewer: Staff, id: Id) -> Response:
    with database.connect() as db:
        return render(request, "admin/flag.html", flag=review.get_flag(db, id))


@router.post("/admin/flags/{id}", include_in_schema=False)
def mark_by_form(viewer: Staff, id: Id, is_right: Annotated[bool, Form()]) -> Response:
    with database.transaction() as db:
        said = review.mark(db, id, viewer.person, is_right=is_right)
    return redirect("/admin/flags", said.replace("`", ""))
