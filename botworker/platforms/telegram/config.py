"""How a site and a bot are set up for Telegram."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from pydantic_settings import BaseSettings, SettingsConfigDict

from botworker.platforms.config import PlatformConfig, TokenVariable
from config.settings import read_settings


class TelegramSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TELEGRAM_", env_ignore_empty=True, frozen=True, defer_build=True
    )

    api_base: str = "https://api.telegram.org"


@cache
def api_base() -> str:
    return read_settings(TelegramSettings).api_base.rstrip("/")


class TelegramConfig(PlatformConfig):
    id_pattern: ClassVar[str] = r"^-?[0-9]{1,20}(/[0-9]{1,20})?$"
    place_pattern: ClassVar[str] = id_pattern
    person_pattern: ClassVar[str] = "[0-9]{1,20}"

    token_env: TokenVariable = "TELEGRAM_TOKEN"

    @classmethod
    def ids_around(cls, event: Mapping[str, Any]) -> list[str]:
        """A topic is `GROUP/TOPIC`."""
        group = [] if event.get("is_dm") else [event["channel_id"].partition("/")[0]]
        return [*super().ids_around(event), *group]
