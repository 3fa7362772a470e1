"""People's accounts."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from botworker import database
from botworker.accounts import people
from botworker.accounts.names import is_standalone
from botworker.accounts.passwords import new_password
from botworker.core.errors import BotworkerError, Invalid
from botworker.web.access import Admin
from botworker.web.pages import redirect, render

router = APIRouter(prefix="/admin/users", include_in_schema=False)

PAGE = 50

Text = Annotated[str, Form()]
Switch = Annotated[bool, Form()]


@router.get("")
def user_list(request: Request, _: Admin, q: str = "", after: str = "") -> Response:
    return _page(request, q, after)


@router.post("")
def create(
    request: Request, _: Admin, username: Text = "", password: Text = "", is_admin: Switch = False
) -> Response:
    chosen = password or new_password()
    try:
        with database.transaction() as db:
            people.create_person(db, username, chosen, is_admin=is_admin)
    except Invalid as error:
        typed = {"username": username, "is_admin": is_admin}
        return _page(request, status=422, problems=error.problems, typed=typed)
    if password:
        return redirect(router.prefix, f"Created {username}.")
    return _page(request, whose=username, password=chosen)


@router.post("/password")
def reset_password(request: Request, _: Admin, username: Text, password: Text = "") -> Response:
    chosen = password or new_password()
    try:
        with database.transaction() as db:
            people.set_password(db, username, chosen)
    except Invalid as error:
        problem = error.problems["password"]
        return _page(request, username, status=422, resetting=username, reset_problem=problem)
    if password:
        return redirect(router.prefix, f"Changed the password of {username}.")
    return _page(request, whose=username, password=chosen)


@router.post("/enabled")
def set_enabled(viewer: Admin, username: Text, enabled: Switch) -> Response:
    with database.transaction() as db:
        if not enabled and people.id_of(db, username) == viewer.id:
            raise BotworkerError("You cannot disable yourself. Ask another admin.")
        people.set_enabled(db, username, enabled)
    return redirect(router.prefix, f"{'Enabled' if enabled else 'Disabled'} {username}.")


def _page(request: Request, q: str = "", after: str = "", **values: Any) -> Response:
    with database.connect() as db:
        found = people.list_people(db, q.strip(), after, PAGE + 1)
        values |= {"editable": is_standalone(db), "has_more": len(found) > PAGE}
    return render(request, "admin/users.html", people=found[:PAGE], q=q, **values)
