"""Rendering pages. Every value is escaped unless a template says otherwise."""

from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import quote, unquote
from uuid import uuid4
from zoneinfo import ZoneInfo

import jinja2
from fastapi import Depends, Path, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from botworker.core.language import spoken, tr
from botworker.core.money import usd
from botworker.web.access import csrf_token
from botworker.web.navigation import sections_for

_NOTICE_COOKIE = "botworker_notice"


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:] + ("" if words.endswith((".", "?", "…")) else ".")


def _utc(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if moment else tr("never")


def _in_zone(moment: datetime, zone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(zone)):%a %Y-%m-%d %H:%M:%S %Z}"


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("botworker.web"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(usd=usd, sentence=_sentence, utc=_utc, in_zone=_in_zone)
templates.globals.update(sections_for=sections_for, tuple=tuple, spoken=spoken, tr=tr)


async def _form(request: Request) -> FormData:
    return await request.form()


Form = Annotated[FormData, Depends(_form)]
RowId = Annotated[int, Path(ge=1, lt=2**31)]


def render(request: Request, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    notice = unquote(request.cookies.get(_NOTICE_COOKIE, ""))
    page = templates.get_template(template).render(
        request=request,
        viewer=getattr(request.state, "viewer", None),
        open_counts=getattr(request.state, "open_counts", {}),
        csrf=csrf_token(request),
        notice=notice,
        form_key=uuid4().hex,
        **values,
    )
    response = HTMLResponse(page, status)
    if notice:
        response.delete_cookie(_NOTICE_COOKIE)
    return response


def redirect(url: str, notice: str = "") -> RedirectResponse:
    """After a POST. The next page shows the notice once."""
    response = RedirectResponse(url, 303)
    if notice:
        response.set_cookie(_NOTICE_COOKIE, quote(notice[:300]), max_age=30, httponly=True)
    return response
