from decimal import Decimal
from itertools import product
from typing import get_args

import anthropic
import genai_prices.data
import pytest
from genai_prices.types import TieredPrices
from structlog.testing import capture_logs

from botworker.budget.prices import price_of, rounded_up
from botworker.core.message import Message, Prompt, Text
from botworker.providers.completion import Usage
from botworker.providers.selection import Model

MILLION = 1_000_000
MILLION_EACH_WAY = Usage(MILLION, MILLION)


def price(name, provider="openai", **overrides):
    model = Model(provider, name, "openai", "http://llm.test/v1", "key", 1024, "max_tokens", None)
    return price_of(
        model, {f"AI_PRICE_{key}_PER_MILLION_USD": Decimal(usd) for key, usd in overrides.items()}
    )


def test_a_known_model_has_its_published_price():
    assert price("gpt-4o-mini").cost(MILLION_EACH_WAY) == Decimal("0.75")


def test_a_cost_is_what_the_price_library_makes_of_every_published_price():
    usages = [Usage(7, 3), Usage(5000, 900, 1200, 800), Usage(1_500_000, 20, 700_000, 1)]
    tables = [
        price(model.id, provider.id)
        for provider in genai_prices.data.providers
        for model in provider.models[:40]
    ]
    assert any(isinstance(one.rates.input_mtok, TieredPrices) for one in tables)
    assert any(one.rates.requests_kcount for one in tables)
    for one, usage in product(tables, usages):
        counts = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cached,
            cache_write_tokens=usage.cache_write,
        )
        assert one.cost(usage) == rounded_up(one.rates.calc_price(counts)["total_price"])


def test_every_claude_model_that_the_locked_sdk_names_has_a_price():
    names = get_args(get_args(anthropic.types.Model)[0])

    assert "claude-opus-5-6" in names
    assert [name for name in names if price(name, "anthropic").is_fallback] == []
    assert price("claude-opus-5-6", "anthropic").cost(MILLION_EACH_WAY) == 24


def test_cached_tokens_are_charged_at_the_cached_rate():
    assert price("gpt-4o-mini").cost(Usage(MILLION, 0, cached=MILLION)) == Decimal("0.075")


def test_a_models_override_outranks_its_providers_rate_by_rate():
    overridden = price("gpt-4o-mini", OPENAI_GPT_4O_MINI_INPUT=1, OPENAI_INPUT=2, OPENAI_OUTPUT=10)

    assert overridden.cost(MILLION_EACH_WAY) == 11


def test_cache_rates_can_be_overridden():
    rates = {"INPUT": 10, "OUTPUT": 0, "CACHED_INPUT": 1, "CACHE_WRITE": 100}
    overridden = price("x", "anthropic", **{f"ANTHROPIC_{k}": v for k, v in rates.items()})

    assert overridden.cost(Usage(3 * MILLION, 0, MILLION, MILLION)) == 111


def test_an_unknown_model_is_charged_the_fallback_with_a_warning():
    with capture_logs() as logs:
        unknown = price("nobody/knows:7b")

    assert unknown.cost(MILLION_EACH_WAY) == 210
    assert "AI_PRICE_OPENAI_NOBODY_KNOWS_7B_INPUT_PER_MILLION_USD" in logs[0]["advice"]


def test_only_an_explicit_zero_or_the_local_model_is_free():
    assert price("x", OPENAI_INPUT=0, OPENAI_OUTPUT=0).cost(MILLION_EACH_WAY) == 0
    assert price("x", "local").cost(MILLION_EACH_WAY) == 0
    assert price("x", OPENAI_INPUT=0).cost(MILLION_EACH_WAY) == 180
    assert price("x", "ollama").cost(MILLION_EACH_WAY) == 210


def test_a_tiny_cost_is_not_rounded_to_nothing():
    assert price("x", OPENAI_INPUT="0.001", OPENAI_OUTPUT=0).cost(Usage(1, 0)) > 0


@pytest.mark.parametrize("caching", [{}, {"cached": 4000}, {"cache_write": 4000}])
def test_the_worst_case_covers_a_token_for_every_byte(caching):
    haiku = price("claude-haiku-4-5", "anthropic")
    prompt = Prompt("", (Message("user", (Text("🙂" * 1000),)),))

    assert haiku.worst_case(prompt, 1024) >= haiku.cost(Usage(4000, 1024, **caching))
