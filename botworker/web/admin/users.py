"""People's accounts."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from botworker import database
from botworker.accounts import links, people, roles
from botworker.accounts.names import is_standalone
from botworker.accounts.once import once as do_once
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.event import Role
from botworker.core.stored_config import parse_config
from botworker.web.access import Admin, secret_of_form
from botworker.web.pages import RowId, redirect, render
from config.settings import settings

router = APIRouter(prefix="/admin/users", include_in_schema=False)

PAGE = 50

Text = Annotated[str, Form()]
Switch = Annotated[bool, Form()]


@router.get("")
def user_list(request: Request, _: Admin, q: str = "", after: str = "") -> Response:
    return _page(request, q, after)


@router.post("")
def create(
    request: Request,
    viewer: Admin,
    username: Text = "",
    password: Text = "",
    role: Annotated[Role, Form()] = Role.MEMBER,
    once: Text = "",
) -> Response:
    key = once and f"user {username} {once}"
    chosen = password or secret_of_form(request, key)[:16]
    try:
        with database.transaction() as db:
            create = partial(people.create_person, db, username, chosen, role)
            do_once(db, viewer.id, key, create)
    except Invalid as error:
        typed = {"username": username, "role": role}
        return _page(request, status=422, problems=error.problems, typed=typed)
    if password:
        return redirect(router.prefix, f"Created {username}.")
    return _page(request, whose=username, password=chosen)


@router.post("/password")
def reset_password(
    request: Request, viewer: Admin, username: Text, password: Text = "", once: Text = ""
) -> Response:
    key = once and not password and f"password {username} {once}"
    chosen = password or secret_of_form(request, key or "")[:16]
    try:
        with database.transaction() as db:
            do_once(db, viewer.id, key or None, partial(people.set_password, db, username, chosen))
    except Invalid as error:
        problem = error.problems["password"]
        return _page(request, username, status=422, resetting=username, reset_problem=problem)
    if password:
        return redirect(router.prefix, f"Changed the password of {username}.")
    return _page(request, whose=username, password=chosen)


@router.post("/reset-link")
def reset_link(request: Request, viewer: Admin, username: Text, once: Text = "") -> Response:
    secret = secret_of_form(request, key := once and f"reset {username} {once}")
    with database.transaction() as db:
        do_once(db, viewer.id, key, partial(links.offer_reset, db, username, secret))
    about = f"With this link, {username} can choose a new password, once and within a day."
    return _page(request, link=_address(request, secret), about_link=about)


@router.post("/invitations")
def invite(
    request: Request,
    viewer: Admin,
    note: Text = "",
    uses: Text = "1",
    days: Text = "7",
    once: Text = "",
) -> Response:
    typed = {"note": note, "uses": uses, "days": days}
    secret = secret_of_form(request, key := once and f"invitation {once} {typed}")
    try:
        new = parse_config(links.NewInvitation, typed)
    except Invalid as error:
        return _page(request, status=422, problems=error.problems, typed=typed)
    with database.transaction() as db:
        do_once(db, viewer.id, key, partial(links.invite, db, new, secret))
    about = "Whoever has this link can make an account."
    return _page(request, link=_address(request, secret), about_link=about)


@router.post("/invitations/{id}/revoke")
def revoke_invitation(_: Admin, id: RowId) -> Response:
    with database.connect() as db:
        links.revoke_invitation(db, id)
    return redirect(router.prefix, "The invitation is revoked.")


@router.post("/enabled")
def set_enabled(viewer: Admin, username: Text, enabled: Switch) -> Response:
    with database.transaction() as db:
        if not enabled and people.id_of(db, username) == viewer.id:
            raise BotworkerError("You cannot disable yourself. Ask another admin.")
        people.set_enabled(db, username, enabled)
    return redirect(router.prefix, f"{'Enabled' if enabled else 'Disabled'} {username}.")


@router.post("/role")
def set_role(viewer: Admin, username: Text, role: Annotated[Role, Form()]) -> Response:
    with database.transaction() as db:
        if (user_id := people.id_of(db, username)) == viewer.id and role is not Role.ADMIN:
            raise BotworkerError("You cannot take away your own rights. Ask another admin.")
        roles.set_role(db, user_id, role)
    return redirect(router.prefix, f"The role of {username} is now {role}.")


def _address(request: Request, secret: str) -> str:
    """Unless the public address is set, the one by which the admin has come is the best guess."""
    return links.address_of(secret) if settings().public_url else f"{request.base_url}join/{secret}"


def _page(request: Request, q: str = "", after: str = "", **values: Any) -> Response:
    with database.connect() as db:
        found = people.list_people(db, q.strip(), after, PAGE + 1)
        values |= {"editable": is_standalone(db), "has_more": len(found) > PAGE}
        values["invitations"] = links.list_invitations(db)
    return render(request, "admin/users.html", people=found[:PAGE], q=q, **values)
