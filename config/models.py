"""Settings that choose, reach and price a model."""

import os
import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

PROVIDERS = ("openai", "anthropic", "ollama", "openrouter", "local")
PRICE_NAME = re.compile(r"AI_PRICE_\w+?_(INPUT|OUTPUT|CACHED_INPUT|CACHE_WRITE)_PER_MILLION_USD")


def provider_name(written: str) -> str:
    """Whether there is such a provider depends on the workers' settings, and is checked apart."""
    name = written.strip().lower()
    if not re.fullmatch(r"[a-z0-9_]{1,50}", name):
        raise ValueError(f"unknown provider {written!r}; a name has 1 to 50 letters, digits or _")
    return "anthropic" if name == "claude" else name


def _price_name(name: str) -> str:
    if not PRICE_NAME.fullmatch(name):
        raise ValueError(
            "a price is named AI_PRICE_<PROVIDER>[_<MODEL>]_"
            "<INPUT|OUTPUT|CACHED_INPUT|CACHE_WRITE>_PER_MILLION_USD"
        )
    return name


def _key(key: SecretStr) -> SecretStr:
    value = key.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]+", value):
        raise ValueError("a key has no spaces and only ASCII characters; copy it again")
    return SecretStr(value)


def _prices_in_environment() -> dict[str, Any]:
    return {
        name.upper(): value
        for name, value in os.environ.items()
        if name.upper().startswith("AI_PRICE_") and value
    }


def _without_login(url: HttpUrl) -> str:
    return f"{url.scheme}://{url.host}:{url.port}{url.path}"


def lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _either(*names: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*names))


ProviderName = Annotated[str, AfterValidator(provider_name)]
Key = Annotated[SecretStr, AfterValidator(_key)]
TokenField = Literal["max_tokens", "max_completion_tokens"]
Protocol = Literal["openai", "responses", "anthropic", "ollama"]


class NamedProvider(BaseModel, extra="forbid", frozen=True):
    """Under a built-in name, it changes only what it sets."""

    base_url: HttpUrl | None = None
    api_key: Key | None = None
    protocol: Annotated[Protocol | None, BeforeValidator(lowered)] = None
    model: str | None = None


class ModelSettings(BaseSettings):
    """The second name of a setting is the one in a BinktermPHP board's `.env`."""

    model_config = SettingsConfigDict(
        env_ignore_empty=True, frozen=True, populate_by_name=True, env_nested_delimiter="__"
    )

    ai_default_provider: ProviderName | None = _either("AI_AI_BOT_PROVIDER", "AI_DEFAULT_PROVIDER")
    ai_default_model: str | None = _either("AI_AI_BOT_MODEL", "AI_DEFAULT_MODEL")

    openai_api_key: Key | None = None
    openai_model: str = "gpt-6-luna"
    openai_base_url: HttpUrl | None = _either("OPENAI_BASE_URL", "OPENAI_API_BASE")
    openai_token_field: Annotated[TokenField | None, BeforeValidator(lowered)] = None

    anthropic_api_key: Key | None = None
    anthropic_model: str = "claude-haiku-5-5"
    anthropic_base_url: HttpUrl | None = _either("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE")

    ollama_api_key: Key | None = None
    ollama_default_model: str = "llama3.2"
    ollama_api_base: HttpUrl | None = None
    ollama_context_length: int | None = Field(None, ge=0, le=10**8)

    openrouter_api_key: Key | None = None
    openrouter_default_model: str = "openai/gpt-6-luna"
    openrouter_api_base: HttpUrl | None = None

    botworker_providers: dict[ProviderName, NamedProvider] = Field(default_factory=dict)

    botworker_local_model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    botworker_local_model_url: HttpUrl | None = None
    botworker_local_model_key: Key | None = None

    botworker_weekly_budget_usd: Decimal | None = Field(None, ge=0, lt=10**9)

    botworker_max_output_tokens: int = Field(1024, ge=1, le=128_000)
    botworker_reasoning_effort: Annotated[str | None, BeforeValidator(lowered)] = None
    botworker_accept_reasoning_overrun: bool = False
    botworker_reasoning_reserve_tokens: int = Field(16_000, ge=0, le=10**7)
    botworker_image_tokens: int | None = Field(None, ge=1, le=10**6)

    botworker_prices: dict[
        Annotated[str, AfterValidator(_price_name)], Annotated[Decimal, Field(ge=0, le=10**7)]
    ] = Field(default_factory=_prices_in_environment)

    @property
    def provider_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*PROVIDERS, *self.botworker_providers]))

    def check_provider(self, name: str) -> None:
        if name not in self.provider_names:
            known = ", ".join(self.provider_names)
            raise ValueError(f"unknown provider {name!r}; use one of {known}")

    @field_validator("botworker_providers")
    @classmethod
    def _each_has_an_address(cls, named: dict[str, NamedProvider]) -> dict[str, NamedProvider]:
        # With a default address, a forgotten line would send one vendor's key to another.
        for name, provider in named.items():
            if name not in PROVIDERS and provider.base_url is None:
                raise ValueError(f"set BOTWORKER_PROVIDERS__{name.upper()}__BASE_URL")
        return named

    @model_validator(mode="after")
    def _default_exists(self) -> Self:
        if self.ai_default_provider:
            self.check_provider(self.ai_default_provider)
        return self

    def without_secrets(self) -> dict[str, Any]:
        """These settings as JSON that says which keys are set, but not what they are."""
        dump = self.model_dump(mode="json")
        for name, value in self:
            if isinstance(value, HttpUrl):
                dump[name] = _without_login(value)
        for name, provider in self.botworker_providers.items():
            if provider.base_url:
                dump["botworker_providers"][name]["base_url"] = _without_login(provider.base_url)
        return dump

    @classmethod
    def reported(cls, dump: dict[str, Any]) -> "ModelSettings":
        """Another process's `without_secrets`, with nothing mixed in from our own environment."""
        settings = cls.model_construct()
        known = {name: value for name, value in dump.items() if name in cls.model_fields}
        cls.__pydantic_validator__.validate_python(known, self_instance=settings)
        return settings
