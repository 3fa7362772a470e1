"""What a model charges."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import ROUND_UP, Decimal
from functools import lru_cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import genai_prices
import structlog
from genai_prices.types import ModelPrice

from botworker.core.message import Prompt
from botworker.providers.completion import Usage
from botworker.providers.selection import Model

log = structlog.get_logger()

# USD per million tokens for a model that nobody has priced: on a par with the dearest ones.
FALLBACK = {"input_mtok": Decimal(30), "output_mtok": Decimal(180)}

# Models that Anthropic's SDK names and genai-prices lacks, each with the model whose price it gets.
# Mythos is sold at Fable's price. Sonnet 5.6 is assumed to cost what the two Sonnets before it do.
_PRICED_LIKE = {
    "claude-mythos-5": "claude-fable-5",
    "claude-mythos-5-1": "claude-fable-5-1",
    "claude-opus-5-6": "claude-opus-5-5",
    "claude-sonnet-5-6": "claude-sonnet-5",
}
_RATE_NAMES = {
    "INPUT": "input_mtok",
    "OUTPUT": "output_mtok",
    "CACHED_INPUT": "cache_read_mtok",
    "CACHE_WRITE": "cache_write_mtok",
}
_PRIVATE_DOMAINS = (".local", ".localhost", ".lan", ".internal", ".home.arpa", ".test")
_LEDGER_PRECISION = Decimal("0.00000001")


@dataclass(frozen=True, eq=False)
class Price:
    rates: ModelPrice
    is_fallback: bool = False
    is_hosted: bool = False
    """Someone else runs the model, and so may send a bill whatever our rates say."""
    is_wrongly_free: bool = False
    """The operator has set a rate to 0 for which the provider publishes a price."""

    def __str__(self) -> str:
        rates = self.rates.input_mtok, self.rates.output_mtok
        read, written = (f"${_base(rate).normalize():f}" for rate in rates)
        return f"{read} in and {written} out per million tokens" if any(rates) else "no cost"

    def cost(self, usage: Usage) -> Decimal:
        """As `ModelPrice.calc_price` has it, which checks its table anew for every call."""
        rates = vars(self.rates)
        plain = rates.get("input_mtok")
        priced = (
            (usage.input - usage.cached - usage.cache_write, plain),
            (usage.cached, rates.get("cache_read_mtok", plain)),
            (usage.cache_write, rates.get("cache_write_mtok", plain)),
            (usage.output, rates.get("output_mtok")),
            (1000, rates.get("requests_kcount")),  # This rate is for a thousand, not a million.
        )
        millionths = (count * _tier(rate, usage.input) for count, rate in priced)
        return rounded_up(sum(millionths, Decimal(0)) / 10**6)

    def worst_case(self, prompt: Prompt, max_output: int) -> Decimal:
        """The most that a call can cost, however the prompt is tokenised and cached."""
        return self.at_most(prompt.most_tokens(), max_output)

    def at_most(self, tokens: int, max_output: int) -> Decimal:
        usages = [Usage(tokens, max_output)]
        rates = vars(self.rates)
        if "cache_write_mtok" in rates:
            usages.append(Usage(tokens, max_output, cache_write=tokens))
        if _base(rates.get("cache_read_mtok")) > _base(rates.get("input_mtok")):
            usages.append(Usage(tokens, max_output, cached=tokens))
        return max(map(self.cost, usages))


_FREE = Price(ModelPrice())


def rounded_up(usd: Decimal) -> Decimal:
    return usd.quantize(_LEDGER_PRECISION, ROUND_UP)


def price_of(model: Model, overrides: Mapping[str, Decimal]) -> Price:
    """The operator's price, else the published one, else the fallback; rate by rate."""
    if model.provider == "local":
        return _FREE
    # Keyed by the hour, since some published prices change with the date or the time of day.
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    return _price(model.provider, model.name, model.base_url, tuple(overrides.items()), hour)


def price_of_embeddings(model: Model, overrides: Mapping[str, Decimal]) -> Price:
    """Such a model writes no tokens, so it needs no price for them."""
    unused = f"{_setting_prefix(model.provider, model.name)}_OUTPUT_PER_MILLION_USD"
    return price_of(model, {**overrides, unused: Decimal(0)})


def price_advice(provider: str, model: str) -> str:
    prefix = _setting_prefix(provider, model)
    return (
        f"no price is known for {provider}/{model}, so it is charged "
        f"${FALLBACK['input_mtok']} in and ${FALLBACK['output_mtok']} out per million tokens. "
        f"Set {prefix}_INPUT_PER_MILLION_USD and {prefix}_OUTPUT_PER_MILLION_USD (0 if it is free)"
    )


def free_price_advice(provider: str, model: str) -> str:
    return (
        f"{provider}/{model} has a published price, but {_setting_prefix(provider)}_… sets it to "
        "0, so the budget does not limit what you are billed. Remove that setting, unless the "
        "model is really free"
    )


@lru_cache(maxsize=1024)
def _price(
    provider: str, model: str, url: str, overrides: tuple[tuple[str, Decimal], ...], at: datetime
) -> Price:
    own = {
        rate: value
        for prefix in (_setting_prefix(provider), _setting_prefix(provider, model))
        for kind, rate in _RATE_NAMES.items()
        for name, value in overrides
        if name == f"{prefix}_{kind}_PER_MILLION_USD"
    }
    rates = published = _published(provider, model, url, at)
    if "input_mtok" in own:
        # Published cache rates go with the published input rate, not with the operator's.
        rates = {rate: value for rate, value in rates.items() if not rate.startswith("cache_")}
    rates = rates | own
    is_fallback = not FALLBACK.keys() <= rates.keys()
    if is_fallback:
        log.warning("price_unknown", advice=price_advice(provider, model))
    is_wrongly_free = any(rate in published and own.get(rate) == 0 for rate in FALLBACK)
    if is_wrongly_free:
        log.warning("price_is_zero", advice=free_price_advice(provider, model))
    is_hosted = bool(published) or _is_public(urlsplit(url).hostname or "")
    return Price(ModelPrice(**(FALLBACK | rates)), is_fallback, is_hosted, is_wrongly_free)


def _is_public(host: str) -> bool:
    try:
        return ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_PRIVATE_DOMAINS)


def _published(provider: str, model: str, url: str, at: datetime) -> dict[str, Any]:
    # The address comes first: behind OPENAI_BASE_URL there may be another vendor.
    lookups: list[dict[str, Any]] = [{"provider_api_url": url}, {"provider_id": provider}]
    for lookup in lookups:
        try:
            found = genai_prices.calc_price(
                genai_prices.Usage(), model, genai_request_timestamp=at, **lookup
            )
        except LookupError:
            continue
        # A missing or zero rate is not trusted: only the operator can call a model free.
        return {
            rate: value
            for rate in (*_RATE_NAMES.values(), "requests_kcount")
            if (value := getattr(found.model_price, rate))
        }
    return _published(provider, _PRICED_LIKE[model], url, at) if model in _PRICED_LIKE else {}


def _setting_prefix(*names: str) -> str:
    return "_".join(["AI_PRICE", *(re.sub("[^A-Z0-9]+", "_", n.upper()).strip("_") for n in names)])


def _base(rate: Any) -> Decimal:
    return Decimal(getattr(rate, "base", rate) or 0)


def _tier(rate: Any, input_tokens: int) -> Decimal:
    """A long prompt can make every token of its call dearer."""
    passed = [tier.price for tier in getattr(rate, "tiers", ()) if input_tokens > tier.start]
    return Decimal(passed[-1]) if passed else _base(rate)
