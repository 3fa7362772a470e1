"""Which models a bot talks to, and with which parameters."""

import re
from dataclasses import dataclass, field, replace

from pydantic import HttpUrl, SecretStr
from sqlalchemy import Connection

from botworker.core.bot import DEFAULT_SETTINGS, Bot, BotSettings
from botworker.core.errors import BotworkerError
from botworker.core.message import IMAGE_TOKENS
from botworker.database.heartbeats import live_processes
from config.models import ModelSettings, Protocol, TokenField, provider_name
from config.settings import model_settings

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
# Through Chat Completions these use tools only if they do not reason.
_TOOLS_OR_REASONING = re.compile(r"gpt-(5\.([4-9]|\d\d)|[6-9])")
# It has the price of a small model, and makes up for that by counting ten times the tokens.
_IMAGE_TOKENS = {"gpt-4o-mini": 25_600}
# xAI applies the output limit to the answer alone, and bills reasoning beyond it.
_UNLIMITED_REASONING = re.compile(r"\bgrok-(?!.*non-reasoning)", re.IGNORECASE)
# Their makers keep reasoning out of the text, and the last does not reason.
_STARTS_PLAINLY = re.compile(r"gpt-\d|o\d|claude-|gemini-|grok-|smollm2-", re.IGNORECASE)
_OLLAMA_PORT = 11434
# A small model on a CPU writes a few tokens a second.
_LOCAL_OUTPUT_TOKENS = 256


class NoModel(BotworkerError):
    """The bot's provider is not set up."""


class UnboundedCost(BotworkerError):
    """No reservation is sure to cover a call to the model."""


@dataclass(frozen=True)
class Model:
    provider: str
    name: str
    protocol: Protocol
    base_url: str = field(repr=False)
    api_key: str = field(repr=False)
    max_output: int
    token_field: TokenField
    reasoning_effort: str | None
    reasoning_reserve: int = 0
    """Tokens of reasoning to reserve for, where `max_output` does not bound them."""
    temperature: float | None = None
    streams: bool = False
    image_tokens: int = IMAGE_TOKENS
    context_tokens: int | None = None
    """The context to ask Ollama for, in place of its own default."""
    omits: frozenset[str] = frozenset()
    """Optional fields that the server rejects."""
    is_protocol_ours: bool = False
    """We chose it over Chat Completions, which may be all that a gateway offers."""
    is_effort_ours: bool = False
    """The operator set none, so a server that rejects it may be sent another."""

    @property
    def key(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def most_output(self) -> int:
        return self.max_output + self.reasoning_reserve

    @property
    def is_on_openrouter(self) -> bool:
        return self.provider == "openrouter" or self.base_url == _VENDOR_URLS["openrouter"]

    @property
    def is_openai_reasoner(self) -> bool:
        return bool(_OPENAI_REASONING_MODEL.match(self.name))

    @property
    def is_known_to_start_plainly(self) -> bool:
        return bool(_STARTS_PLAINLY.match(self.name.rpartition("/")[2]))

    @property
    def is_slow_to_start(self) -> bool:
        """It may say nothing for long while it loads, reads the prompt or reasons."""
        if self.provider in _REQUIRED or self.protocol == "ollama":
            return True
        if self.reasoning_effort:
            return self.protocol == "openai" and self.reasoning_effort not in ("none", "minimal")
        return self.is_openai_reasoner


@dataclass(frozen=True)
class _Account:
    api_key: SecretStr | None
    base_url: HttpUrl | None
    model: str | None
    protocol: Protocol | None = None


def workers_settings(db: Connection) -> ModelSettings:
    """The workers' keys and prices are the ones that count, and this process may have others."""
    for process in live_processes(db):
        if reported := process["details"].get("models"):
            return ModelSettings.reported(reported)
    return model_settings()


def usable_providers(settings: ModelSettings) -> list[str]:
    """Those with a key come first."""
    usable = {name: one for name, one in _accounts(settings).items() if _is_usable(name, one)}
    return sorted(usable, key=lambda name: usable[name].api_key is None)


def default_provider(settings: ModelSettings) -> str | None:
    if settings.botworker_local_model_url:
        return "local"
    return settings.ai_default_provider or next(iter(usable_providers(settings)), None)


def choices_of(bot: Bot, own: BotSettings) -> list[Bot]:
    """The bot with its own model, then with each of its fallbacks."""
    return [bot, *(replace(bot, provider=one.provider, model=one.model) for one in own.fallbacks)]


def select_model(bot: Bot, settings: ModelSettings, own: BotSettings = DEFAULT_SETTINGS) -> Model:
    site_provider = default_provider(settings)
    try:
        provider = provider_name(bot.provider) if bot.provider else site_provider
        if provider is None:
            raise NoModel(f"no model key is set. {HOW_TO_GET_A_MODEL}")
        settings.check_provider(provider)
    except ValueError as error:
        raise BotworkerError(str(error)) from None
    account = _accounts(settings)[provider]
    if not _is_usable(provider, account):
        needed = _REQUIRED.get(provider, f"{provider.upper()}_API_KEY")
        raise NoModel(f"the provider {provider} needs {needed}")

    # The site's model belongs to the site's provider, and would mean nothing to another.
    site_model = settings.ai_default_model if provider == site_provider else None
    name = (bot.model or "").strip() or site_model or account.model
    max_output = settings.botworker_max_output_tokens
    if provider == "local":
        name, max_output = account.model, min(max_output, _LOCAL_OUTPUT_TOKENS)
    if name is None:
        raise NoModel(f"name a model, or set BOTWORKER_PROVIDERS__{provider.upper()}__MODEL")
    is_unbounded = bool(_UNLIMITED_REASONING.search(name))
    if is_unbounded and not settings.botworker_accept_reasoning_overrun:
        raise UnboundedCost(
            f"{name} bills for reasoning past any output limit, so a call could pass the budget. "
            "Choose a non-reasoning model, or accept that with "
            "BOTWORKER_ACCEPT_REASONING_OVERRUN=true"
        )
    url = str(account.base_url or _VENDOR_URLS[provider]).rstrip("/")
    their_effort = own.reasoning_effort or settings.botworker_reasoning_effort
    effort = their_effort or _EFFORTS.get(name.removeprefix("openai/"))
    if account.protocol == "anthropic":
        url = url.removesuffix("/v1")  # Anthropic's SDK adds it.
        effort = "low" if effort in ("none", "minimal") else effort
    ours = _better_protocol(
        provider, account, name, needs_both=bool(own.tools) and effort != "none"
    )
    usual = max((count for kind, count in _IMAGE_TOKENS.items() if kind in name), default=0)
    return Model(
        provider=provider,
        name=name,
        protocol=ours or account.protocol or "openai",
        base_url=url,
        api_key=account.api_key.get_secret_value() if account.api_key else "none",
        max_output=own.max_output_tokens or max_output,
        token_field=_token_field(provider, name, url, settings),
        reasoning_effort=None if provider == "local" else effort,
        reasoning_reserve=settings.botworker_reasoning_reserve_tokens if is_unbounded else 0,
        temperature=own.temperature,
        image_tokens=settings.botworker_image_tokens or usual or IMAGE_TOKENS,
        context_tokens=settings.ollama_context_length or None,
        is_protocol_ours=ours is not None,
        is_effort_ours=not their_effort,
    )


def select_embedding_model(provider: str, name: str, settings: ModelSettings) -> Model:
    account = _accounts(settings).get(provider)
    if account is None:
        raise NoModel(f"there is no provider named {provider!r}")
    if account.protocol == "anthropic" or provider == "local":
        raise NoModel(f"the provider {provider} offers no embeddings")
    if not _is_usable(provider, account):
        needed = _REQUIRED.get(provider, f"{provider.upper()}_API_KEY")
        raise NoModel(f"the provider {provider} needs {needed}")
    url = str(account.base_url or _VENDOR_URLS[provider]).rstrip("/")
    if "ollama" in (account.protocol, _better_protocol(provider, account, name, needs_both=False)):
        url = f"{url.removesuffix('/v1')}/v1"
    key = account.api_key.get_secret_value() if account.api_key else "none"
    return Model(provider, name, "openai", url, key, 0, "max_tokens", None)


def through_chat(model: Model, *, has_tools: bool) -> Model:
    """The model as Chat Completions takes it."""
    effort = model.reasoning_effort
    if has_tools and model.is_effort_ours and _TOOLS_OR_REASONING.match(model.name):
        effort = "none"
    return replace(model, protocol="openai", is_protocol_ours=False, reasoning_effort=effort)


def _better_protocol(
    provider: str, account: _Account, name: str, *, needs_both: bool
) -> Protocol | None:
    """What suits the server more than Chat Completions. `needs_both` is for tools and reasoning."""
    url = account.base_url
    if account.protocol:
        return None
    if provider == "ollama" or (url and url.port == _OLLAMA_PORT):
        return "ollama"
    is_openai_itself = url.host == "api.openai.com" if url else provider == "openai"
    if is_openai_itself or (provider == "openai" and needs_both):
        return "responses" if _OPENAI_REASONING_MODEL.match(name) else None
    return None


def protocol_of(provider: str, settings: ModelSettings) -> Protocol:
    return _accounts(settings)[provider].protocol or "openai"


def _accounts(s: ModelSettings) -> dict[str, _Account]:
    accounts = {
        "openai": _Account(s.openai_api_key, s.openai_base_url, s.openai_model),
        "anthropic": _Account(
            s.anthropic_api_key, s.anthropic_base_url, s.anthropic_model, "anthropic"
        ),
        "openrouter": _Account(
            s.openrouter_api_key, s.openrouter_api_base, s.openrouter_default_model
        ),
        "ollama": _Account(s.ollama_api_key, s.ollama_api_base, s.ollama_default_model),
        "local": _Account(
            s.botworker_local_model_key, s.botworker_local_model_url, s.botworker_local_model
        ),
    }
    for name, named in s.botworker_providers.items():
        given = {key: value for key, value in named if value is not None}
        accounts[name] = replace(accounts.get(name, _Account(None, None, None)), **given)
    return accounts


def _is_usable(provider: str, account: _Account) -> bool:
    url = account.base_url
    if provider not in _VENDOR_URLS:
        return url is not None
    # An OpenAI-compatible server of the operator's own may need no key.
    own_server = provider == "openai" and url and url.host != "api.openai.com"
    return bool(account.api_key or own_server)


def _token_field(provider: str, name: str, url: str, settings: ModelSettings) -> TokenField:
    """Reasoning models reject `max_tokens`, and some compatible servers ignore the newer name."""
    if provider in ("openrouter", *_REQUIRED):
        return "max_tokens"
    is_openai = url == _VENDOR_URLS["openai"] or _OPENAI_REASONING_MODEL.match(name)
    chosen = settings.openai_token_field if provider == "openai" else None
    return chosen or ("max_completion_tokens" if is_openai else "max_tokens")
