"""The week in a few lines, for a chat. It quotes no member, since others may read that chat."""

from datetime import timedelta

from sqlalchemy import Connection

from botworker.core.bot import Bot
from botworker.core.language import tr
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
        named = (f"{plain_title(topic.name)} ({topic.times})" for topic in topics)
        lines.append(tr("Most asked: {topics}", topics="; ".join(named)))
    if gaps := largest_gaps(db, bot.id, since, with_private=False)[:_NAMED]:
        sizes = ", ".join(str(gap.times) for gap in gaps)
        lines.append(tr("Questions in the largest open gaps: {sizes}", sizes=sizes))
    heading = tr("**My week, {first} to {last}**", first=now.first_day, last=now.last_day)
    link = f"{public_url()}/admin/insights?bot_id={bot.id}&days=7"
    return "\n".join([heading, "", *(f"- {line}" for line in lines), "", link])


def _figures(now: Figures, before: Figures) -> list[str]:
    lines = [
        tr(
            "Questions: {now:,} (the week before: {before:,})",
            now=now.questions,
            before=before.questions,
        )
    ]
    if now.questions:
        answered = tr("Answered: {share}", share=percent(now.share_answered))
        earlier = " " + tr("(the week before: {share})", share=percent(before.share_answered))
        lines.append(answered + earlier if before.questions else answered)
        lines.append(tr("Handed over: {share}", share=percent(now.share_handed_over)))
    if now.failed:
        lines.append(tr("Failed, or over the budget: {failed:,}", failed=now.failed))
    if rated := now.rated_up + now.rated_down:
        lines.append(tr("Rated well: {good:,} of {rated:,}", good=now.rated_up, rated=rated))
    if now.cost_per_answer_usd is not None:
        lines.append(tr("Cost of an answered question: {cost}", cost=usd(now.cost_per_answer_usd)))
    return lines
