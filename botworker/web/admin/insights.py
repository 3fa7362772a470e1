"""How each bot is doing: the page for moderators, and the same for scripts."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import text

from botworker import database
from botworker.bots.store import get_bot
from botworker.core.errors import NotFound
from botworker.insights.report import DEFAULT_DAYS, MAX_DAYS, Insights, insights_of, percent
from botworker.web.access import Staff
from botworker.web.admin.chart import round_up
from botworker.web.pages import render

router = APIRouter()

Days = Annotated[int, Query(ge=1, le=MAX_DAYS, description="Up to today, in UTC.")]

# The page opens with the bot that has worked the most of late.
_BOTS = text("""
    SELECT b.id, username, (SELECT coalesce(sum(calls), 0) FROM botworker.daily_usage
        WHERE bot_id = b.id AND day > current_date - 7) AS calls
    FROM ai_bots b JOIN users u ON u.id = b.user_id ORDER BY lower(username)
""")


@router.get("/admin/api/insights/{bot}", tags=["Insights"])
def read_insights(viewer: Staff, bot: str, days: Days = DEFAULT_DAYS) -> Insights:
    """By the bot's username. Only an admin gets the words of questions asked in private."""
    with database.connect() as db:
        found = get_bot(db, bot)
        return insights_of(db, found["id"], found["username"], days, with_private=viewer.is_admin)


@router.get("/admin/insights", include_in_schema=False)
def insights_page(
    request: Request, viewer: Staff, bot_id: int | None = None, days: Days = DEFAULT_DAYS
) -> Response:
    with database.connect() as db:
        bots = db.execute(_BOTS).all()
        fitting = [bot for bot in bots if bot_id in (None, bot.id)]
        if not fitting and bot_id is not None:
            raise NotFound(f"There is no bot {bot_id}.")
        if not fitting:
            return render(request, "admin/insights.html", bots=[])
        bot = max(fitting, key=lambda one: one.calls)
        seen = insights_of(db, bot.id, bot.username, days, with_private=viewer.is_admin)
    top = round_up(max(4, *(week.questions for week in seen.weeks)))
    shown: dict[str, Any] = {"bots": bots, "bot": bot, "days": days, "seen": seen, "top": top}
    return render(request, "admin/insights.html", percent=percent, **shown)
