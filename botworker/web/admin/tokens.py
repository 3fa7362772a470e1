"""API tokens."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from pydantic import Field

from botworker import database
from botworker.accounts import credentials
from botworker.accounts.once import once as do_once
from botworker.bots.store import list_bots
from botworker.core.errors import Invalid, NotFound
from botworker.web.access import Admin, secret_of_form
from botworker.web.pages import RowId, redirect, render

router = APIRouter(prefix="/admin/tokens", include_in_schema=False)


@router.get("")
def token_list(request: Request, _: Admin) -> Response:
    return _page(request)


@router.post("")
def create(
    request: Request,
    viewer: Admin,
    name: Annotated[str, Form()] = "",
    bot_ids: Annotated[list[Annotated[int, Field(ge=1, lt=2**31)]] | None, Form()] = None,
    once: Annotated[str, Form()] = "",
) -> Response:
    key = once and f"token {once} {bot_ids} {name}"
    secret = credentials.TOKEN_PREFIX + secret_of_form(request, key)
    try:
        with database.transaction() as db:
            issue = partial(credentials.create_token, db, viewer.id, name, bot_ids, secret)
            do_once(db, viewer.id, key, issue)
    except Invalid as error:
        typed = {"name": name, "bot_ids": bot_ids or []}
        return _page(request, status=422, problems=error.problems, typed=typed)
    return _page(request, secret=secret)  # A redirect would have to carry it in a cookie.


@router.post("/{token_id}/revoke")
def revoke(_: Admin, token_id: RowId) -> Response:
    with suppress(NotFound), database.transaction() as db:  # As after a double click.
        credentials.revoke(db, token_id)
    return redirect(router.prefix, "The token is revoked.")


def _page(request: Request, **values: Any) -> Response:
    with database.connect() as db:
        tokens, bots = credentials.list_tokens(db), list_bots(db)
    return render(request, "admin/tokens.html", tokens=tokens, bots=bots, **values)
