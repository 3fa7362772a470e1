"""What a turn may spend, and what its member is told when the money does not reach."""

from datetime import UTC, datetime
from decimal import Decimal

from botworker import database
from botworker.budget import ledger
from botworker.budget.caps import (
    Cap,
    Scope,
    Standing,
    ordinary_cost,
    record_system_tokens,
    this_week,
)
from botworker.budget.payers import request_of
from botworker.budget.prices import Price
from botworker.core.language import N_, tr
from botworker.core.message import Prompt
from botworker.core.money import usd
from botworker.core.turn import Ending, Outcome, Turn
from botworker.providers.selection import Model
from config.settings import model_settings, settings

BUDGET_NOTICE = N_("I've reached my weekly limit and will be back on Sunday.")
SITE_NOTICE = N_("This site has reached its weekly limit for bots. I'll be back on Sunday.")
MEMBER_NOTICE = N_("You've reached your daily limit with me. It starts again at midnight UTC.")
GUESTS_NOTICE = N_("I've reached my daily limit for guests. It starts again at midnight UTC.")
TOO_COSTLY_NOTICE = N_(
    "That message costs more than is left of my budget. Please try a shorter one."
)
TOO_SMALL_NOTICE = N_(
    "My budget is too small for me to answer. The server admin needs to raise it."
)

_NOTICES = {
    Scope.BOT: BUDGET_NOTICE,
    Scope.SITE: SITE_NOTICE,
    Scope.GUESTS: GUESTS_NOTICE,
    Scope.MEMBER: MEMBER_NOTICE,
}


_SPENT_ON_TURN = database.Statement("""
    SELECT coalesce(sum(r.estimated_cost_usd), 0) AS usd
    FROM botworker.attempts a JOIN ai_requests r ON r.id = a.request_id WHERE a.turn_id = :id
""")


class TurnTooCostly(Exception):
    """The next call does not fit into what one turn with tools may cost."""


class OutOfMoney(Exception):
    def __init__(self, reason: str, standing: Standing) -> None:
        super().__init__(reason)
        self.standing = standing

    def ending(self, turn: Turn, place: str) -> Ending:
        """Each place is told once for each time that a cap is reached."""
        cap = self.standing.blocked_by
        if turn.is_unasked:
            return Ending(Outcome.OVER_BUDGET, str(self))
        if cap is None:
            return Ending(
                Outcome.OVER_BUDGET, str(self), tr(TOO_COSTLY_NOTICE), f"costly:{turn.id}"
            )
        period = str(this_week())
        if cap.scope is Scope.MEMBER:
            period = f"{turn.sender}:{datetime.now(UTC):%F}"
        notice = TOO_SMALL_NOTICE if self.standing.is_for_good else _NOTICES[cap.scope]
        once = f"budget:{place}:{period}:{cap.scope.name}:{cap.limit.normalize():f}"
        return Ending(Outcome.OVER_BUDGET, str(self), tr(notice), once)


def request_for(turn: Turn, model: Model, price: Price, prompt: Prompt) -> ledger.Request:
    return request_of(turn, model, price, price.worst_case(prompt, model.most_output))


def refuse_at_zero(turn: Turn, price: Price) -> None:
    """Checked apart from the ledger, since a price that is wrongly 0 would fit into $0."""
    limits = {
        Scope.BOT: turn.bot.weekly_budget_usd,
        Scope.SITE: model_settings().botworker_weekly_budget_usd,
    }
    for scope, limit in limits.items():
        if price.is_hosted and limit == 0:
            nothing = Decimal(0)
            raise OutOfMoney(
                f"{scope} budget is $0", Standing(nothing, Cap(scope, nothing, nothing))
            )


def within_turn_limit(turn: Turn, model: Model, price: Price, prompt: Prompt) -> Prompt:
    """The prompt, made to fit into what is left of a tool turn's dollars."""
    limit = settings().tool_turn_usd
    with database.connect() as db:
        left = max(limit - _SPENT_ON_TURN.first(db, {"id": turn.id}).usd, Decimal(0))
    if not prompt.follows_tools:
        prompt = _with_history_for(left, model, price, prompt)
    # After the first round, a call may ask for more tools only if a last call could follow it.
    elif 2 * price.worst_case(prompt, model.most_output) > left:
        prompt = prompt.as_last()
    if (worst_case := price.worst_case(prompt, model.most_output)) > left:
        raise TurnTooCostly(
            f"the next call could cost {usd(worst_case)}, which would take the turn past its "
            f"limit of {usd(limit)} (BOTWORKER_TOOL_TURN_USD)"
        )
    return prompt


def _with_history_for(money: Decimal, model: Model, price: Price, prompt: Prompt) -> Prompt:
    """Without as much of the oldest history as it takes to cost no more, or without all of it."""
    while prompt.history_parts and price.worst_case(prompt, model.most_output) > money:
        prompt = prompt.within(prompt.most_tokens() - 1)
    return prompt


def affordable(
    turn: Turn, model: Model, price: Price, prompt: Prompt, refusal: ledger.BudgetSpent
) -> Prompt:
    """The prompt with as much of its history as the money allows. Raises `OutOfMoney`."""
    while prompt.history_parts:
        prompt = prompt.within(prompt.most_tokens() - 1)
        if price.worst_case(prompt, model.most_output) <= refusal.tightest.left:
            return prompt
    system_tokens = Prompt(prompt.system, (), tools=prompt.tools).most_tokens()
    if turn.sender and not (turn.is_dry_run or turn.is_unasked):
        record_system_tokens(turn.bot.id, system_tokens)
    # For a message that is shorter than an ordinary one, its own cost is the measure.
    own_cost = price.worst_case(prompt, model.most_output)
    needs = min(ordinary_cost(model, price, system_tokens), own_cost)
    raise OutOfMoney(str(refusal), Standing.under(refusal.caps, price, needs))
