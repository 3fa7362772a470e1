"""Where on outside platforms the bots may speak: the page, and the same for scripts."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.platforms.places import requests
from botworker.web.access import Admin
from botworker.web.pages import redirect, render

router = APIRouter()

Text = Annotated[str, Form()]


class PlaceDecision(BaseModel, extra="forbid"):
    place: str = Field(description="A server, a channel or a person, as `PLATFORM:ID`.")
    bot: str | None = Field(None, description="The username of the one bot that it is for.")


class DecidedPlace(BaseModel):
    bots: list[str]


@router.get("/admin/api/places", tags=["Places"])
def list_places(_: Admin) -> list[requests.Admission]:
    """The latest 200 requests, then the places that are allowed or denied."""
    with database.connect() as db:
        return requests.list_places(db)


@router.post("/admin/api/places/allow", tags=["Places"])
def allow_place(_: Admin, decision: PlaceDecision) -> DecidedPlace:
    """With no `bot`, for those that were asked there, or for all on the platform if none was."""
    return DecidedPlace(bots=_decide(decision.place, decision.bot, allow=True))


@router.post("/admin/api/places/deny", tags=["Places"])
def deny_place(_: Admin, decision: PlaceDecision) -> DecidedPlace:
    """With no `bot`, for all on the platform. It holds even if a bot's config names the place."""
    return DecidedPlace(bots=_decide(decision.place, decision.bot, allow=False))


@router.get("/admin/places", include_in_schema=False)
def places_page(request: Request, _: Admin) -> Response:
    return _page(request)


@router.post("/admin/places", include_in_schema=False)
def decide_by_form(
    request: Request, _: Admin, allow: Annotated[bool, Form()], place: Text = "", bot: Text = ""
) -> Response:
    try:
        bots = ", ".join(f"@{name}" for name in _decide(place, bot, allow=allow))
    except BotworkerError as error:
        typed = {"place": place, "bot": bot}
        return _page(request, status=422, problems={"place": str(error)}, typed=typed)
    return redirect("/admin/places", f"{place} is {'allowed' if allow else 'denied'} for {bots}.")


def _decide(place: str, bot: str | None, *, allow: bool) -> list[str]:
    name = storable(bot or "").strip().removeprefix("@") or None
    with database.transaction() as db:
        return requests.decide(db, storable(place), allow=allow, bot=name)


def _page(request: Request, **values: Any) -> Response:
    with database.connect() as db:
        return render(request, "admin/places.html", places=requests.list_places(db), **values)
