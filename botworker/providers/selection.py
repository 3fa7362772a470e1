"""Which model a bot talks to."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic import HttpUrl, SecretStr

from botworker.core.bot import Bot
from botworker.core.errors import BotworkerError
from config.models import ModelSettings, TokenField, provider_name

HOW_TO_GET_A_MODEL = (
    "Set OPENAI_API_KEY or ANTHROPIC_API_KEY in .env and restart, "
    "or start with `botworker up --local-model`"
)

_VENDOR_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "openrouter": "https://openrouter.ai/api/v1",
}
_REQUIRED = {"ollama": "OLLAMA_API_BASE", "local": "`botworker up --local-model`"}
_OPENAI_REASONING_MODEL = re.compile(r"o\d|gpt-([5-9]|\d\d(?!-turbo))|gpt-chat")
# Our default models reason unless told not to, which can use up the output limit.
_EFFORTS = {"gpt-6-luna": "none", "claude-haiku-5-5": "low"}
# xAI applies the output limit to the answer alone, and bills reasoning beyond it.
_UNLIMITED_REASONING = re.compile(r"(x-?ai/)?grok-(?!.*non-reasoning)")
# A small model on a CPU writes a few tokens a second.
_LOCAL_OUTPUT_TOKENS = 256


class NoModel(BotworkerError):
    """The bot's provider is not set up."""


@dataclass(frozen=True)
class Model:
    provider: str
    name: str
    protocol: Literal["openai", "anthropic"]
    base_url: str = field(repr=False)
    api_key: str = field(repr=False)
    max_output: int
    token_field: TokenField
    reasoning_effort: str | None
    reasoning_reserve: int = 0
    """Tokens of reasoning to reserve for, where `max_output` does not bound them."""

    @property
    def most_output(self) -> int:
        return self.max_output + self.reasoning_reserve

    @property
    def is_on_openrouter(self) -> bool:
        return self.provider == "openrouter" or self.base_url == _VENDOR_URLS["openrouter"]


@dataclass(frozen=True)
class _Account:
    key: SecretStr | None
    url: HttpUrl | None
    default_model: str


def default_provider(settings: ModelSettings) -> str | None:
    if settings.botworker_local_model_url:
        return "local"
    if settings.ai_default_provider:
        return settings.ai_default_provider
    accounts = _accounts(settings)
    with_key = [name for name, account in accounts.items() if account.key]
    keyless = [name for name, account in accounts.items() if _is_usable(name, account)]
    return next(iter(with_key + keyless), None)


def select_model(bot: Bot, settings: ModelSettings) -> Model:
    site_provider = default_provider(settings)
    try:
        provider = provider_name(bot.provider) if bot.provider else site_provider
    except ValueError as error:
        raise BotworkerError(str(error)) from None
    if provider is None:
        raise NoModel(f"no model key is set. {HOW_TO_GET_A_MODEL}")
    account = _accounts(settings)[provider]
    if not _is_usable(provider, account):
        needed = _REQUIRED.get(provider, f"{provider.upper()}_API_KEY")
        raise NoModel(f"the provider {provider} needs {needed}")

    # The site's model belongs to the site's provider, and would mean nothing to another.
    site_model = settings.ai_default_model if provider == site_provider else None
    name = (bot.model or "").strip() or site_model or account.default_model
    max_output = settings.botworker_max_output_tokens
    if provider == "local":
        name, max_output = account.default_model, min(max_output, _LOCAL_OUTPUT_TOKENS)
    url = _base_url(provider, account)
    return Model(
        provider=provider,
        name=name,
        protocol="anthropic" if provider == "anthropic" else "openai",
        base_url=url,
        api_key=account.key.get_secret_value() if account.key else "none",
        max_output=max_output,
        token_field=_token_field(provider, name, url, settings),
        reasoning_effort=_effort(provider, name, settings),
        reasoning_reserve=(
            settings.botworker_reasoning_reserve_tokens if _UNLIMITED_REASONING.match(name) else 0
        ),
    )


def _effort(provider: str, name: str, settings: ModelSettings) -> str | None:
    if provider == "local":
        return None
    effort = settings.botworker_reasoning_effort or _EFFORTS.get(name.removeprefix("openai/"))
    return "low" if provider == "anthropic" and effort in ("none", "minimal") else effort


def _accounts(s: ModelSettings) -> dict[str, _Account]:
    return {
        "openai": _Account(s.openai_api_key, s.openai_base_url, s.openai_model),
        "anthropic": _Account(s.anthropic_api_key, s.anthropic_base_url, s.anthropic_model),
        "openrouter": _Account(
            s.openrouter_api_key, s.openrouter_api_base, s.openrouter_default_model
        ),
        "ollama": _Account(s.ollama_api_key, s.ollama_api_base, s.ollama_default_model),
        "local": _Account(None, s.botworker_local_model_url, s.botworker_local_model),
    }


def _is_usable(provider: str, account: _Account) -> bool:
    if provider not in _VENDOR_URLS:
        return account.url is not None
    # An OpenAI-compatible server of the operator's own may need no key.
    own_server = provider == "openai" and account.url and account.url.host != "api.openai.com"
    return bool(account.key or own_server)


def _base_url(provider: str, account: _Account) -> str:
    url = str(account.url or _VENDOR_URLS[provider]).rstrip("/")
    # Anthropic's SDK adds /v1 itself.
    return url.removesuffix("/v1") if provider == "anthropic" else url


def _token_field(provider: str, name: str, url: str, settings: ModelSettings) -> TokenField:
    """Reasoning models reject `max_tokens`, and some compatible servers ignore the newer name."""
    if provider != "openai":
        return "max_tokens"
    is_openai = url == _VENDOR_URLS["openai"] or _OPENAI_REASONING_MODEL.match(name)
    return settings.openai_token_field or ("max_completion_tokens" if is_openai else "max_tokens")
