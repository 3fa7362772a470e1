"""API tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from botworker import database
from botworker.accounts import credentials
from botworker.core.errors import Invalid
from botworker.web.access import Admin
from botworker.web.pages import RowId, redirect, render

router = APIRouter(prefix="/admin/tokens", include_in_schema=False)


@router.get("")
def token_list(request: Request, _: Admin) -> Response:
    return _page(request)


@router.post("")
def create(request: Request, viewer: Admin, name: Annotated[str, Form()] = "") -> Response:
    try:
        with database.transaction() as db:
            secret = credentials.create_token(db, viewer.id, name)
    except Invalid as error:
        return _page(request, status=422, problems=error.problems, typed={"name": name})
    return _page(request, secret=secret)  # A redirect would have to carry it in a cookie.


@router.post("/{token_id}/revoke")
def revoke(_: Admin, token_id: RowId) -> Response:
    with database.transaction() as db:
        credentials.revoke(db, token_id)
    return redirect(router.prefix, "The token is revoked.")


def _page(request: Request, **values: Any) -> Response:
    with database.connect() as db:
        tokens = credentials.list_tokens(db)
    return render(request, "admin/tokens.html", tokens=tokens, **values)
