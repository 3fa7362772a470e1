"""A member's own account, and getting in through a link."""

import json
import re
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from botworker import database
from botworker.accounts import credentials, links, people
from botworker.accounts.names import is_standalone, user_named
from botworker.accounts.passwords import check_length
from botworker.built_in_tools.pending_reminders import cancel_reminder, list_reminders
from botworker.core.errors import Invalid, NotFound
from botworker.core.language import tr
from botworker.operations.personal_data import export_subject, find_subject
from botworker.web.access import Member, client_of, with_session
from botworker.web.pages import Form, RowId, redirect, render

router = APIRouter(include_in_schema=False)

# In this order, since each browser also claims to be the later ones.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = re.compile("Android|iPhone|iPad|Windows|Macintosh|Linux(?!; Android)")
# These hold the bot's prompt and the operator's side of things.
_NOT_FOR_MEMBERS = ("trace", "journal", "reason")


@router.get("/account")
def account_page(request: Request, viewer: Member) -> Response:
    return _page(request, viewer)


@router.post("/account/password")
def change_password(request: Request, viewer: Member, sent: Form) -> Response:
    address, browser = client_of(request)
    current, password = (str(sent.get(name, "")) for name in ("current", "password"))
    try:
        # Someone with a stolen session gets no more guesses here than at the login.
        if credentials.check_password(viewer.username, current, address) is None:
            raise Invalid({"current": tr("This is not your password.")})
        with database.transaction() as db:
            people.set_password(db, viewer.username, password)
            secret = credentials.open_session(db, viewer.id, browser)
    except Invalid as error:
        return _page(request, viewer, status=422, problems=error.problems)
    except credentials.Throttled as error:
        return _page(request, viewer, status=429, problems={"current": str(error)})
    done = redirect(
        "/account", tr("Your password is changed. Your other logins and tokens have ended.")
    )
    return with_session(request, done, secret)


@router.post("/account/logins/{id}/end")
def end_login(viewer: Member, id: RowId) -> Response:
    with database.connect() as db:
        credentials.end_login(db, viewer.id, id)
    return redirect("/account", tr("It has ended."))


@router.post("/account/reminders/{id}/cancel")
def cancel_own_reminder(viewer: Member, id: RowId) -> Response:
    try:
        with database.connect() as db:
            cancel_reminder(db, id, person=f"local:{viewer.id}")
    except NotFound as error:  # As after a double click.
        return redirect("/account", str(error))
    return redirect("/account", tr("The reminder is cancelled."))


@router.get("/account/export")
def export(viewer: Member) -> Response:
    with database.connect() as db:
        data = export_subject(db, find_subject(db, f"local:{viewer.id}"))
    data["turns"] = [
        {key: value for key, value in turn.items() if key not in _NOT_FOR_MEMBERS}
        for turn in data["turns"]
    ]
    download = {"Content-Disposition": "attachment; filename=my-data.json"}
    content = json.dumps(data, indent=2, ensure_ascii=False, default=str)
    return Response(content, headers=download, media_type="application/json")


@router.get("/join/{secret}")
def link_page(request: Request, secret: str) -> Response:
    with database.connect() as db:
        return render(request, "join.html", link=links.look_at(db, secret))


@router.post("/join/{secret}")
def use_link(request: Request, secret: str, sent: Form) -> Response:
    username, password = (str(sent.get(name, "")) for name in ("username", "password"))
    _, browser = client_of(request)
    session: str | None
    try:
        with database.transaction() as db:
            user_id = links.use(db, secret, username.strip(), password)
            session = credentials.open_session(db, user_id, browser)
    except (Invalid, NotFound) as error:
        if (session := _after_double_click(request, username, password)) is None:
            with database.connect() as db:
                link, problems = links.look_at(db, secret), getattr(error, "problems", {})
            typed = {"username": username}
            return render(
                request, "join.html", status=422, link=link, problems=problems, typed=typed
            )
    return with_session(request, redirect("/chat"), session)


def _after_double_click(request: Request, username: str, password: str) -> str | None:
    """The first click has made the account, so the second can log in to it.

    What cannot have made an account is not tried, since it would count as a wrong password.
    """
    with suppress(Invalid, credentials.Throttled):
        check_length(password)
        with database.connect() as db:
            exists = user_named(db, username.strip())
        if exists:
            return credentials.log_in(username, password, *client_of(request))
    return None


def _page(request: Request, viewer: credentials.Viewer, **values: Any) -> Response:
    with database.connect() as db:
        logins = [(row, _name_of(row)) for row in credentials.logins_of(db, viewer.id)]
        values["reminders"] = list_reminders(db, person=f"local:{viewer.id}")
        return render(request, "account.html", logins=logins, editable=is_standalone(db), **values)


def _name_of(login: Any) -> str:
    if login.kind == "token":
        return tr("API token: {name}", name=login.name)
    browser = next(
        (name for word, name in _BROWSERS.items() if word in login.name), tr("A browser")
    )
    system = _SYSTEMS.search(login.name)
    return tr("{browser} on {system}", browser=browser, system=system[0]) if system else browser
