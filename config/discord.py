"""Settings of the Discord gateway. Each bot's config names the variable that holds its token."""

from pydantic_settings import BaseSettings, SettingsConfigDict


class DiscordSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DISCORD_", env_ignore_empty=True, frozen=True)

    enable_message_content_intent: bool = False
    api_base: str | None = None
    gateway_url: str | None = None
