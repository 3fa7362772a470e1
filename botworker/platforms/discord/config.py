"""How a site and a bot are set up for Discord."""

from functools import cache
from typing import Annotated, ClassVar

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from botworker.core.event import ChatEvent, Role
from botworker.platforms.config import PlatformConfig, TokenVariable, id_list
from config.settings import read_settings

_SNOWFLAKE = r"^[0-9]{1,20}$"
Snowflake = Annotated[str, Field(pattern=_SNOWFLAKE)]


class DiscordSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DISCORD_", env_ignore_empty=True, frozen=True)

    enable_message_content_intent: bool = False
    enable_members_intent: bool = False
    api_base: str | None = None
    gateway_url: str | None = None


@cache
def discord_settings() -> DiscordSettings:
    return read_settings(DiscordSettings)


class DiscordConfig(PlatformConfig):
    connection_keys: ClassVar[frozenset[str]] = frozenset({"token_env", "command"})
    id_pattern: ClassVar[str] = _SNOWFLAKE
    place_pattern: ClassVar[str] = _SNOWFLAKE
    person_pattern: ClassVar[str] = _SNOWFLAKE

    token_env: TokenVariable = "DISCORD_TOKEN"
    allowed_channel_ids: tuple[Snowflake, ...] = id_list("Only in these channels")
    blocked_user_ids: tuple[Snowflake, ...] = id_list("Blocked users")
    allowed_user_ids: tuple[Snowflake, ...] = id_list("Only for these users")
    admin_user_ids: tuple[Snowflake, ...] = id_list("Admins, for tools")
    moderator_user_ids: tuple[Snowflake, ...] = id_list("Moderators")
    moderator_role_ids: tuple[Snowflake, ...] = id_list("Moderators' roles")
    allowed_guild_ids: tuple[Snowflake, ...] = id_list("Only in these servers")
    command: str = Field(
        "/fun utility chat",
        pattern=r"^/?[a-z0-9_-]{1,32}( [a-z0-9_-]{1,32}){0,2}$",
        title="Slash command",
        description="Such as /chat.",
    )

    @property
    def command_path(self) -> tuple[str, ...]:
        return tuple(self.command.removeprefix("/").split())

    @property
    def named_places(self) -> set[str]:
        return super().named_places | set(self.allowed_guild_ids)

    def role_of(self, event: ChatEvent) -> Role:
        role, held = super().role_of(event), event.payload.get("role_ids", ())
        has_role = not set(self.moderator_role_ids).isdisjoint(held)
        return Role.MODERATOR if has_role and role is Role.MEMBER else role

    def reason_to_ignore(self, event: ChatEvent) -> str | None:
        server = event.payload.get("guild_id")
        if server and self.allowed_guild_ids and server not in self.allowed_guild_ids:
            return f"server {server} is not one of the bot's servers"
        return super().reason_to_ignore(event)
