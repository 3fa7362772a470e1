"""Errors, as JSON for the API and as a page for people."""

from collections.abc import Mapping
from urllib.parse import quote

import psycopg
import sqlalchemy
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from botworker import database
from botworker.core.errors import BotworkerError, Invalid, NotFound
from botworker.core.language import tr
from botworker.core.problems import in_words
from botworker.web.access import API_PATHS
from botworker.web.direct.errors import openai_error
from botworker.web.pages import redirect, render


def add_error_handlers(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, BotworkerError, *database.ERRORS):
        app.add_exception_handler(kind, _explain)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        found = {".".join(map(str, e["loc"][1:])): in_words(e) for e in error.errors()}
        if "" in found and "json" not in request.headers.get("content-type", ""):
            found[""] = "Send a JSON object, with the header Content-Type: application/json."
        error = Invalid(found)
    if isinstance(error, HTTPException):
        return _answer(request, error.status_code, error.detail, headers=error.headers)
    if isinstance(error, Invalid):
        return _answer(request, 422, str(error), problems=error.problems)
    if isinstance(error, BotworkerError):
        return _answer(request, 404 if isinstance(error, NotFound) else 409, str(error))
    if database.may_pass(error):
        return _answer(request, 503, tr("The database is unavailable. Try again shortly."))
    if isinstance(error, sqlalchemy.exc.DataError | psycopg.DataError):
        return _answer(request, 422, database.cause_of(error))
    if isinstance(error, sqlalchemy.exc.IntegrityError):
        return _answer(request, 409, tr("Someone else changed this at the same time. Try again."))
    raise error


def _answer(
    request: Request,
    status: int,
    message: str,
    problems: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    if request.url.path.startswith("/v1/"):
        status = 400 if status == 422 else status
        return JSONResponse(
            openai_error(status, message, min(problems or (), default=None)), status, headers
        )
    if request.url.path.startswith(API_PATHS):
        body = {"error": message} | ({"problems": problems} if problems else {})
        return JSONResponse(body, status, headers)
    if status == 401:
        here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return redirect(f"/login?next={quote(here)}" if request.method == "GET" else "/login")
    return render(request, "error.html", status=status, code=status, message=message)
