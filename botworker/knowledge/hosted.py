"""A provider's embeddings. Each call is reserved and settled in the ledger, like a model's answer.

A search within a turn is paid by that turn. All else, such as a refresh, is paid by the bot that
the base names, out of its share for work that nobody asked for.
"""

import hashlib
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from sqlalchemy import text

from botworker import database
from botworker.budget import ledger
from botworker.budget.payers import request_of
from botworker.budget.prices import Price, price_of_embeddings, rounded_up
from botworker.core.bot import BotSettings
from botworker.core.errors import BotworkerError
from botworker.core.turn import Mode, Turn
from botworker.knowledge.embedding import EmbeddingUnavailable, Hosted
from botworker.providers.completion import ProviderError, Usage
from botworker.providers.embeddings import fetch_embeddings
from botworker.providers.selection import Model, select_embedding_model
from config.settings import model_settings

SEARCH_SECONDS = 10
BATCH_SECONDS = 120
BATCH_PAUSES = (1, 5, 20)
# After a failure, searches go by words for this long, so that not every member waits for it.
REST_SECONDS = 30
REMEMBERED = 256
_TOKENS_AROUND_TEXT = 8
_LEAST = Decimal("0.00000001")

_PAYER = text("""
    SELECT bot.id, s.settings -> 'unasked_budget_percent' AS percent
    FROM botworker.knowledge_bases base JOIN ai_bots bot ON bot.id = base.paid_by
    LEFT JOIN botworker.bot_settings s ON s.bot_id = bot.id WHERE base.name = :base
""")

_lock = threading.Lock()
_resting: dict[str, tuple[float, str]] = {}
# A turn that has waited runs again from its start, and should not pay again.
_recent: dict[bytes, Any] = {}


def embed_hosted(texts: Sequence[str], hosted: Hosted, turn: Turn | None) -> Any:
    """One row of unit length for each text. Raises `EmbeddingUnavailable`."""
    try:
        if turn is not None:
            return _for_turn(texts, hosted, turn)
        for pause in BATCH_PAUSES if len(texts) > 1 else ():
            try:
                return _call(texts, hosted, None)
            except (ProviderError, ledger.BudgetHeld) as error:
                if isinstance(error, ProviderError) and (error.permanent or error.may_be_billed):
                    raise
                time.sleep(pause)
        return _call(texts, hosted, None)
    except (BotworkerError, ledger.BudgetSpent, ledger.BudgetHeld) as error:
        raise EmbeddingUnavailable(f"No embeddings from {hosted.choice}: {error}") from None


def _for_turn(texts: Sequence[str], hosted: Hosted, turn: Turn) -> Any:
    if turn.mode is Mode.DRY_RUN:
        raise BotworkerError("a dry run spends nothing")
    key = hashlib.sha256(repr((turn.id, hosted.choice, texts)).encode()).digest()
    if (vectors := _recent.get(key)) is not None:
        return vectors
    until, cause = _resting.get(hosted.choice, (0.0, ""))
    if time.monotonic() < until:
        raise BotworkerError(cause)
    try:
        vectors = _call(texts, hosted, turn)
    except ProviderError as error:
        if not error.permanent:  # One member's text that is refused says nothing of the next.
            _resting[hosted.choice] = time.monotonic() + REST_SECONDS, str(error)
        raise
    with _lock:
        _recent[key] = vectors
        if len(_recent) > REMEMBERED:
            del _recent[next(iter(_recent))]
    return vectors


def _call(texts: Sequence[str], hosted: Hosted, turn: Turn | None) -> Any:
    model = select_embedding_model(hosted.provider, hosted.name, model_settings())
    price = price_of_embeddings(model, model_settings().botworker_prices)
    most = price.cost(Usage(sum(len(one.encode()) + _TOKENS_AROUND_TEXT for one in texts), 0))
    if price.is_hosted:  # A price that is wrongly 0 must not fit into a budget of $0.
        most = max(most, _LEAST)
    seconds = BATCH_SECONDS if turn is None and len(texts) > 1 else SEARCH_SECONDS
    request = request_of(turn, model, price, most) if turn else _of_base(hosted, model, price, most)
    reservation = ledger.reserve(request if turn else replace(request, seconds=seconds + 30))
    started, charge = time.monotonic(), ledger.INTERRUPTED
    try:
        got = fetch_embeddings(model, texts, seconds)
        usage = Usage(got.tokens, 0) if got.tokens else None
        reported = None if got.reported_cost is None else rounded_up(got.reported_cost)
        cost = price.cost(usage) if usage and reported is None else reported
        charge = ledger.Charge(
            cost, usage, request_id=got.request_id, is_reported=reported is not None
        )
    except ProviderError as error:
        charge = ledger.Charge(
            None if error.may_be_billed else Decimal(0),
            http_status=error.http_status,
            error_code=error.code,
            error_message=str(error),
        )
        raise
    finally:
        took = round(1000 * (time.monotonic() - started))
        ledger.settle(reservation, replace(charge, duration_ms=took, operation="embed"))
    vectors = np.array(got.vectors, np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def _of_base(hosted: Hosted, model: Model, price: Price, amount: Decimal) -> ledger.Request:
    with database.connect() as db:
        payer = db.execute(_PAYER, {"base": hosted.base}).first()
    if payer is None:
        raise BotworkerError(
            "the bot that paid for them is gone. Name another with "
            f"`botworker knowledge edit {hosted.base} --paid-by BOT`"
        )
    percent = BotSettings().unasked_budget_percent if payer.percent is None else payer.percent
    return ledger.Request(
        payer.id,
        model.provider,
        model.name,
        amount,
        person="unasked",
        site_cap=model_settings().botworker_weekly_budget_usd,
        unasked_share=Decimal(percent) / 100,
        is_guess=price.is_fallback,
    )
