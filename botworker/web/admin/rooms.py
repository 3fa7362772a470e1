"""Rooms and bans."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from botworker import database
from botworker.accounts import rooms
from botworker.accounts.names import is_standalone
from botworker.core.errors import Invalid, NotFound
from botworker.web.access import Admin
from botworker.web.pages import RowId, redirect, render

router = APIRouter(prefix="/admin/rooms", include_in_schema=False)

Text = Annotated[str, Form()]


@router.get("")
def room_list(request: Request, _: Admin) -> Response:
    return _page(request)


@router.post("")
def create(request: Request, _: Admin, name: Text = "", description: Text = "") -> Response:
    try:
        with database.transaction() as db:
            rooms.create_room(db, name, description)
    except Invalid as error:
        typed = {"name": name, "description": description}
        return _page(request, status=422, problems=error.problems, typed=typed)
    return redirect(router.prefix, f"Created {name}.")


@router.post("/{room_id}/name")
def rename(
    request: Request, _: Admin, room_id: RowId, name: Text = "", description: Text = ""
) -> Response:
    try:
        with database.transaction() as db:
            rooms.change_room(db, room_id, name, description)
    except Invalid as error:
        refused = {"id": room_id, "name": name, "description": description}
        return _page(request, status=422, refused=refused | {"problems": error.problems})
    return redirect(router.prefix, f"Saved {name.strip()}.")


@router.post("/{room_id}/open")
def set_open(_: Admin, room_id: RowId, is_open: Annotated[bool, Form()]) -> Response:
    with database.transaction() as db:
        rooms.set_open(db, room_id, is_open)
    return redirect(router.prefix, f"The room is {'open' if is_open else 'closed'}.")


@router.post("/bans")
def ban(
    request: Request,
    viewer: Admin,
    room_id: Annotated[int, Form(ge=1, lt=2**31)],
    username: Text = "",
    reason: Text = "",
    hours: Annotated[int, Form(ge=0, le=100_000)] = 0,
) -> Response:
    length = timedelta(hours=hours) if hours else None
    try:
        with database.transaction() as db:
            rooms.ban(db, room_id, username, by=viewer.id, reason=reason, length=length)
    except Invalid as error:
        typed = {"room_id": room_id, "username": username, "reason": reason, "hours": hours}
        return _page(request, status=422, problems=error.problems, typed=typed)
    return redirect(router.prefix, f"Banned {username}.")


@router.post("/bans/{ban_id}/lift")
def lift_ban(_: Admin, ban_id: RowId) -> Response:
    with suppress(NotFound), database.transaction() as db:  # As after a double click.
        rooms.lift_ban(db, ban_id)
    return redirect(router.prefix, "The ban is lifted.")


def _page(request: Request, **values: Any) -> Response:
    with database.connect() as db:
        values |= {"rooms": rooms.list_rooms(db), "bans": rooms.list_bans(db)}
        values |= {"editable": is_standalone(db)}
    return render(request, "admin/rooms.html", **values)
