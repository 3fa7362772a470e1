"""The week in a few lines, for a chat. It quotes no member, since others may read that chat."""

from datetime import timedelta

from sqlalchemy import Connection

from botworker.core.bot import Bot
from botworker.core.money import usd
from botworker.insights.report import Figures, counts_since, figures_of, percent, start_of, today
from botworker.insights.subjects import citations_of, largest_gaps, topics_in
from botworker.knowledge.citations import plain_title
from config.settings import public_url

_NAMED = 3


def summary_of(db: Connection, bot: Bot) -> str:
    """Of the seven whole days before today, in UTC."""
    end, week, day = today(), timedelta(weeks=1), timedelta(days=1)
    counts = counts_since(db, bot.id, end - 2 * week)
    now = figures_of(counts, end - week, end - day)
    before = figures_of(counts, end - 2 * week, end - week - day)
    lines = _figures(now, before)
    since = start_of(now.first_day)
    if topics := topics_in(citations_of(db, bot.id, since, start_of(end)))[:_NAMED]:
        named = (f"{plain_title(topic.name)} ({topic.times:,})" for topic in topics)
        lines.append(f"Most asked: {'; '.join(named)}")
    if gaps := largest_gaps(db, bot.id, since, with_private=False)[:_NAMED]:
        sizes = ", ".join(f"{gap.times:,}" for gap in gaps)
        lines.append(f"Questions in the largest open gaps: {sizes}")
    heading = f"**My week, {now.first_day} to {now.last_day}**"
    link = f"{public_url()}/admin/insights?bot_id={bot.id}&days=7"
    return "\n".join([heading, "", *(f"- {line}" for line in lines), "", link])


def _figures(now: Figures, before: Figures) -> list[str]:
    lines = [f"Questions: {now.questions:,} (the week before: {before.questions:,})"]
    if now.questions:
        answered = f"Answered: {percent(now.share_answered)}"
        earlier = f" (the week before: {percent(before.share_answered)})"
        lines.append(answered + earlier if before.questions else answered)
        lines.append(f"Handed over: {percent(now.share_handed_over)}")
    if now.failed:
        lines.append(f"Failed, or over the budget: {now.failed:,}")
    if rated := now.rated_up + now.rated_down:
        lines.append(f"Rated well: {now.rated_up:,} of {rated:,}")
    if now.cost_per_answer_usd is not None:
        lines.append(f"Cost of an answered question: {usd(now.cost_per_answer_usd)}")
    return lines
