"""Logging in and out, the pages that members land on, and the probes that need no login."""

import re

from fastapi import APIRouter, HTTPException, Request, Response

from botworker import database
from botworker.accounts import credentials
from botworker.accounts.names import is_standalone
from botworker.core.errors import BotworkerError
from botworker.core.language import tr
from botworker.operations.services import check_postgres, check_redis, disk_problem
from botworker.web.access import COOKIE, Member, client_of, identify, with_session
from botworker.web.language import texts_for
from botworker.web.pages import Form, redirect, render

router = APIRouter()


@router.get("/healthz", tags=["Monitoring"])
async def alive() -> dict[str, str]:
    """The web process is running. Needs no login."""
    return {"status": "ok"}


@router.get("/readyz", tags=["Monitoring"])
def ready() -> dict[str, str]:
    """The disk has room, and Postgres and Redis can be used; otherwise 503. Needs no login."""
    if disk_problem():
        raise HTTPException(503, "The disk is full.")
    for name, check in (("Postgres", check_postgres), ("Redis", check_redis)):
        try:
            check()
        except BotworkerError:
            raise HTTPException(503, f"{name} is not ready.") from None  # The cause names hosts.
    return {"status": "ok"}


@router.get("/", include_in_schema=False)
def home(viewer: Member) -> Response:
    return redirect("/admin/bots" if viewer.is_admin else "/chat")


@router.get("/chat", include_in_schema=False)
def chat_page(request: Request, viewer: Member) -> Response:
    with database.connect() as db:
        can_delete = is_standalone(db)
    return render(request, "chat/chat.html", texts=texts_for("chat/"), can_delete=can_delete)


@router.get("/login", include_in_schema=False)
def login_page(request: Request, next: str = "/") -> Response:
    return render(request, "login.html", next=next)


@router.post("/login", include_in_schema=False)
def log_in(request: Request, form: Form) -> Response:
    username, password, target = (str(form.get(n, "")) for n in ("username", "password", "next"))
    typed = {"username": username, "next": target}
    try:
        secret = credentials.log_in(username, password, *client_of(request))
    except credentials.Throttled as error:
        refusal = render(request, "login.html", status=429, problem=str(error), **typed)
        refusal.headers["Retry-After"] = str(credentials.THROTTLE_WINDOW.seconds)
        return refusal
    if secret is None:
        problem = tr("That username and password do not match.")
        return render(request, "login.html", status=401, problem=problem, **typed)
    # Only a path of ours: browsers read // and /\ as another host.
    response = redirect(target if re.fullmatch(r"/(?![/\\])[!-~]*", target) else "/")
    return with_session(request, response, secret)


@router.post("/logout", include_in_schema=False)
def log_out(request: Request) -> Response:
    """It asks for no CSRF token, which an old tab lacks. The guard refuses other sites' forms."""
    if viewer := identify(request):
        with database.connect() as db:
            credentials.end_login(db, viewer.id, viewer.credential_id)
    response = redirect("/login")
    response.delete_cookie(COOKIE)
    return response
