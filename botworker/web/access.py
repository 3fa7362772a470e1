"""Who may use a route. Give it a `Member`, `Staff` or `Admin` parameter."""

import base64
import hashlib
import hmac
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from botworker import database
from botworker.accounts.credentials import SESSION_LIFE, Viewer, viewer_for
from botworker.core.language import tr
from botworker.web import navigation
from botworker.web.guard import SAFE_METHODS

COOKIE = "botworker_session"
API_PATHS = ("/api/", "/admin/api/", "/metrics", "/openapi.json", "/readyz", "/widget/", "/hooks/")

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def csrf_token(request: Request) -> str:
    """Derived from the session's secret, which no other site can read."""
    return hashlib.sha256(b"csrf:" + request.cookies.get(COOKIE, "").encode()).hexdigest()


def client_of(request: Request) -> tuple[str, str]:
    """Its address, and what its browser calls itself."""
    return request.client.host if request.client else "", request.headers.get("user-agent", "")


def with_session(request: Request, response: Response, secret: str) -> Response:
    response.set_cookie(
        COOKIE,
        secret,
        max_age=int(SESSION_LIFE.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https",
    )
    return response


def secret_of_form(request: Request, key: str) -> str:
    """A secret to hand out, the same if this form is sent again, and stored nowhere."""
    own = request.cookies.get(COOKIE) or request.headers.get("authorization", "")
    digest = hmac.digest(own.encode(), key.encode() or secrets.token_bytes(32), "sha256")
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def identify(request: Request) -> Viewer | None:
    """Asks the database each time, so a long-lived stream can ask again."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    with database.connect() as db:
        if scheme.lower() == "bearer":
            return viewer_for(db, "token", token.strip())
        return viewer_for(db, "session", request.cookies.get(COOKIE, ""))


async def member(request: Request, bearer: Bearer) -> Viewer:
    viewer = await run_in_threadpool(identify, request)
    if viewer is None:
        raise HTTPException(401, "Log in, or send a valid token.", {"WWW-Authenticate": "Bearer"})
    if viewer.bot_ids is not None:
        raise HTTPException(403, "This token can only talk to some bots, through /v1.")
    # A page that was opened by one user must not go on under the next one's login.
    if (request.headers.get("x-page-user") or request.query_params.get("page_user")) not in (
        None,
        str(viewer.id),
    ):
        raise HTTPException(401, "Someone else has logged in.", {"WWW-Authenticate": "Bearer"})
    request.state.viewer = viewer
    if bearer is None and request.method not in SAFE_METHODS:
        sent = request.headers.get("x-csrf-token") or (await request.form()).get("csrf")
        if not hmac.compare_digest(str(sent).encode(), csrf_token(request).encode()):
            raise HTTPException(403, tr("The form is out of date. Reload the page and try again."))
    # Counted here, since a page may be rendered while its route holds a connection.
    if viewer.role.is_staff and not request.url.path.startswith(API_PATHS):
        request.state.open_counts = await run_in_threadpool(navigation.count_open, viewer.role)
    return viewer


Member = Annotated[Viewer, Depends(member)]


async def staff(viewer: Member) -> Viewer:
    if not viewer.role.is_staff:
        raise HTTPException(403, "This is for moderators and admins only.")
    return viewer


Staff = Annotated[Viewer, Depends(staff)]
"""A moderator or an admin. Such a route shows no DM, prompt, key, pipeline or token."""


async def admin(viewer: Member) -> Viewer:
    if not viewer.is_admin:
        raise HTTPException(403, "This is for admins only.")
    return viewer


Admin = Annotated[Viewer, Depends(admin)]
