"""What the bots cost."""

from fastapi import APIRouter, Request, Response

from botworker import database
from botworker.bots.store import list_bots
from botworker.budget import reports
from botworker.web.access import Admin
from botworker.web.admin.chart import chart_of
from botworker.web.admin.parameters import BotFilter, Days
from botworker.web.pages import render

router = APIRouter(include_in_schema=False)


@router.get("/admin/costs")
def costs(request: Request, _: Admin, days: Days = 30, bot_id: BotFilter = None) -> Response:
    period = reports.last_days(days)
    with database.connect() as db:
        return render(
            request,
            "admin/costs.html",
            chart=chart_of(reports.spend_by_day(db, period[0], bot_id), period),
            models=reports.usage_by_model(db, period[0], bot_id),
            budgets=reports.budgets(db, bot_id),
            bots=list_bots(db),
            days=days,
            bot_id=bot_id,
        )
