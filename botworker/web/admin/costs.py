"""What the bots cost: the page, its JSON and its CSV."""

import csv
import io
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from botworker import database
from botworker.bots.store import list_bots
from botworker.budget import caps, reports
from botworker.operations.personal_data import find_subject
from botworker.platforms.direct.guest_caps import guest_caps
from botworker.providers.selection import workers_settings
from botworker.web.access import Admin
from botworker.web.admin.chart import chart_of
from botworker.web.admin.parameters import BotFilter, Days
from botworker.web.pages import redirect, render

router = APIRouter(tags=["Spend"])

Week = Annotated[bool, Query(description="This budget week, from Sunday, in place of `days`.")]

_CSV_COLUMNS = ("day", "bot", "platform", "person", "name", "calls", "cost_usd", "estimated_usd")


class Usage(BaseModel):
    calls: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float


class DayUsage(Usage):
    day: date
    bot_id: int = Field(description="0 for bots that have been deleted.")
    bot: str | None


class ModelUsage(Usage):
    provider: str
    model: str


class Budget(BaseModel):
    bot_id: int
    bot: str
    budget_usd: float
    spent_usd: float
    is_spent: bool = Field(description="An ordinary message does not fit under one of the caps.")
    message_needs_usd: float = Field(description="What an ordinary message must reserve.")
    budget_problem: str | None
    unasked_budget_usd: float = Field(description="The share for what nobody asked for.")
    unasked_spent_usd: float
    unasked_problem: str | None
    projected_usd: float
    runs_out_at: datetime | None = Field(description="Null if it lasts the week, or is spent.")
    is_site_cap_nearer: bool = Field(description="The site's cap stops the bot before its own.")
    left_usd: float = Field(description="Under the nearer of the two caps.")
    is_nearly_spent: bool = Field(description="A cap is 80% spent, or has room for few messages.")
    resets_at: datetime


class PlatformUsage(BaseModel):
    platform: str = Field(
        description="Or `playground`, `schedules`, `events`, `probes` or `failures`."
    )
    calls: int
    cost_usd: float
    estimated_usd: float = Field(
        description="The part charged at the fallback price, or as a whole reservation."
    )


class Member(BaseModel):
    person: str
    name: str | None


class MemberUsage(PlatformUsage, Member):
    is_exempt: bool


class SiteBudget(BaseModel):
    budget_usd: float
    spent_usd: float


class Spend(BaseModel):
    days: list[DayUsage]
    models: list[ModelUsage]
    budgets: list[Budget]
    site: SiteBudget | None = Field(description="This week's, if the site has a cap.")
    platforms: list[PlatformUsage]
    members: list[MemberUsage] = Field(description="The 100 who cost most. The CSV has all.")
    exempt_members: list[Member]


@router.get("/admin/costs", include_in_schema=False)
def costs(
    request: Request, _: Admin, days: Days = 30, bot_id: BotFilter = None, period: str = ""
) -> Response:
    days = int(period) if period in ("7", "30", "90", "365") else days
    dates = _dates(days, period == "week")
    with database.connect() as db:
        report, bots = _report(db, dates[0], bot_id), list_bots(db)
        report["guest_caps"] = guest_caps(db, bots)
    report |= {"chart": chart_of(report["days"], dates), "days": len(dates)}
    report |= {"is_week": period == "week", "bot_id": bot_id}
    return render(request, "admin/costs.html", bots=bots, **report)


@router.get("/admin/api/spend")
def get_spend(_: Admin, days: Days = 30, bot_id: BotFilter = None, week: Week = False) -> Spend:
    """Spend by day, bot, model, platform and member, and this week's budgets with a forecast."""
    with database.connect() as db:
        return Spend.model_validate(_report(db, _dates(days, week)[0], bot_id))


@router.get(
    "/admin/api/spend.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def spend_as_csv(
    _: Admin, days: Days = 30, bot_id: BotFilter = None, week: Week = False
) -> Response:
    """One row for each day, bot and member."""
    with database.connect() as db:
        rows = reports.spend_in_full(db, _dates(days, week)[0], bot_id)
    sheet = io.StringIO()
    cells = ([_cell(row[column]) for column in _CSV_COLUMNS] for row in rows)
    csv.writer(sheet).writerows([_CSV_COLUMNS, *cells])
    headers = {"Content-Disposition": 'attachment; filename="spend.csv"'}
    return Response(sheet.getvalue(), media_type="text/csv", headers=headers)


@router.put("/admin/api/exempt-members/{member}", status_code=204)
def exempt_member(_: Admin, member: str) -> None:
    """Free a member, by username or as `PLATFORM:ID`, from every bot's daily cap."""
    _set_exempt(member, True)


@router.delete("/admin/api/exempt-members/{member}", status_code=204)
def end_exemption(_: Admin, member: str) -> None:
    """Put a member under the daily caps again."""
    _set_exempt(member, False)


@router.post("/admin/costs/exempt", include_in_schema=False)
def exempt_by_form(
    _: Admin, member: Annotated[str, Form()], exempt: Annotated[bool, Form()]
) -> Response:
    _set_exempt(member.strip(), exempt)
    return redirect("/admin/costs", f"Daily caps {'no longer ' * exempt}apply to that member.")


def _set_exempt(member: str, is_exempt: bool) -> None:
    with database.transaction() as db:
        caps.set_exempt(db, find_subject(db, member).person, is_exempt)


def _dates(days: int, week: bool) -> list[date]:
    return reports.last_days(reports.days_of_this_week() if week else days)


def _report(db: Connection, since: date, bot_id: int | None) -> dict[str, Any]:
    site = caps.site_cap(db, workers_settings(db))
    return {
        "days": reports.spend_by_day(db, since, bot_id),
        "models": reports.usage_by_model(db, since, bot_id),
        "budgets": reports.budgets(
            db, [bot for bot in list_bots(db) if bot_id in (None, bot["id"])]
        ),
        "site": site and {"budget_usd": site.limit, "spent_usd": site.spent},
        "platforms": reports.spend_by_platform(db, since, bot_id),
        "members": reports.spend_by_member(db, since, bot_id),
        "exempt_members": reports.exempt_members(db),
    }


def _cell(value: object) -> object:
    """A spreadsheet would run a member's name that begins like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@＝＋－＠")):
        return f"'{value}"
    return f"{value:f}" if isinstance(value, Decimal) else value
