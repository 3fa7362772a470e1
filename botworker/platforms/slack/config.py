"""How a site and a bot are set up for Slack."""

from collections.abc import Hashable
from functools import cache
from typing import Annotated, ClassVar

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from botworker.platforms.config import PlatformConfig, TokenVariable, id_list
from config.settings import live_secret, read_settings

_PLACE, _PERSON = "[CDGT][A-Z0-9]{2,20}", "[UW][A-Z0-9]{2,20}"
ChannelId = Annotated[str, Field(pattern=f"^{_PLACE}$")]
UserId = Annotated[str, Field(pattern=f"^{_PERSON}$")]

SCOPES = {
    "channels:history": "read public channels",
    "channels:read": "see its public channels and their members",
    "chat:write": "post",
    "commands": "offer /chat",
    "files:read": "read files",
    "groups:history": "read private channels",
    "groups:read": "see its private channels and their members",
    "im:history": "read DMs",
    "im:read": "find the DMs that it has missed",
    "im:write": "start a DM",
    "reactions:read": "see reactions",
    "users:read": "see people's names and roles",
}
"""Those of the bot's token, each with what it is needed for."""


class SlackSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SLACK_", env_ignore_empty=True, frozen=True, defer_build=True
    )

    api_base: str = "https://slack.com/api"


@cache
def api_base() -> str:
    return read_settings(SlackSettings).api_base.rstrip("/")


class SlackConfig(PlatformConfig):
    connection_keys: ClassVar[frozenset[str]] = frozenset({"token_env", "app_token_env"})
    id_pattern: ClassVar[str] = f"^{_PLACE}$"
    place_pattern: ClassVar[str] = f"{_PLACE}|{_PERSON}"
    person_pattern: ClassVar[str] = _PERSON

    token_env: TokenVariable = "SLACK_BOT_TOKEN"
    app_token_env: TokenVariable = Field("SLACK_APP_TOKEN", title="App token variable")
    allowed_channel_ids: tuple[ChannelId, ...] = id_list("Only in these channels")
    allowed_user_ids: tuple[UserId, ...] = id_list("Only for these users")
    blocked_user_ids: tuple[UserId, ...] = id_list("Blocked users")
    admin_user_ids: tuple[UserId, ...] = id_list("Admins, for tools")
    moderator_user_ids: tuple[UserId, ...] = id_list("Moderators")

    @property
    def app_token(self) -> str:
        return live_secret(self.app_token_env)

    @property
    def login(self) -> Hashable:
        return self.token, self.app_token

    def lacks(self) -> str | None:
        if self.token and not self.app_token:
            return f"{self.app_token_env} is not set; put the app-level token into .env"
        return super().lacks()
