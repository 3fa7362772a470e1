"""What a bot's config says on every outside platform, and the account that it stands for."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from botworker.activities.chat import ChatConfig
from botworker.core.chat import Address
from botworker.core.errors import Invalid
from config.models import lowered
from config.settings import live_secret


def _no_other_secret(name: str) -> str:
    if re.search("(KEY|PASS|PASSWORD|SECRET|URL)$", name):
        raise ValueError("its value is sent to the platform, so it cannot be another secret")
    return name


TokenVariable = Annotated[
    str,
    Field(pattern=r"^[A-Z][A-Z0-9_]*$", max_length=60),
    Field(title="Token variable", description="The name of the variable in .env, not the token."),
    AfterValidator(_no_other_secret),
]


Id = Annotated[str, Field(pattern=r"^\S+$", max_length=255)]


def id_list(title: str, example: str = "Ids") -> Any:
    return Field((), title=title, description=f"{example}, separated by commas.")


class PlatformConfig(ChatConfig):
    connection_keys: ClassVar[frozenset[str]] = frozenset({"token_env"})
    """With a mistake in one of these, the gateway cannot connect. It passes over any other."""
    id_pattern: ClassVar[str] = r"^\S+$"
    place_pattern: ClassVar[str] = r"\S+"
    """The id of a server, a channel or a person."""

    memory: Annotated[Literal["thread"], BeforeValidator(lowered)] = "thread"
    open_to_anyone: bool = Field(
        False,
        title="Open to anyone",
        description="Serve places that you have not accepted. Anyone can then spend the budget.",
    )
    allowed_channel_ids: tuple[Id, ...] = id_list("Only in these channels")
    allowed_user_ids: tuple[Id, ...] = id_list("Only for these users")
    blocked_user_ids: tuple[Id, ...] = id_list("Blocked users")
    admin_user_ids: tuple[Id, ...] = id_list("Admins, for tools")

    @classmethod
    def usable_part(cls, stored: Any) -> Self:
        """Without the keys that have mistakes, unless a connection needs them."""
        try:
            return cls.parse(stored)
        except Invalid as error:
            bad = {path.partition(".")[0] for path in error.problems}
            if bad & {"", *cls.connection_keys}:
                raise
        return cls.parse({key: stored[key] for key in stored.keys() - bad})

    @classmethod
    def usual_spelling(cls, written: str) -> str:
        """An id as events have it, where an operator can write it in several ways."""
        return written

    @classmethod
    def ids_around(cls, event: Mapping[str, Any]) -> list[str]:
        """The ids of the places that a conversation is in, the narrowest first."""
        if event.get("is_dm"):
            return [event["user_id"]]
        wider = (event.get(key) for key in ("current_id", "parent_id", "guild_id"))
        return [cls.usual_spelling(event["channel_id"]), *filter(None, wider)]

    @property
    def named_places(self) -> set[str]:
        return set(self.allowed_channel_ids)

    @property
    def named_people(self) -> set[str]:
        return {*self.allowed_user_ids, *self.admin_user_ids}

    def as_for(self, event: Mapping[str, Any]) -> Self:
        """With people's ids spelt as that event's are, where servers differ in this."""
        return self

    @property
    def token(self) -> str:
        """A platform with a token has a field `token_env`, with a default of its own."""
        return live_secret(getattr(self, "token_env", ""))

    @property
    def login(self) -> Hashable:
        """No two bots can have the same, and a change of it takes a new connection."""
        return self.token

    def lacks(self) -> str | None:
        """What the gateway would need in order to connect."""
        if self.token:
            return None
        variable = getattr(self, "token_env", "")
        return f"{variable} is not set; put the bot's token into .env"

    @property
    def slash_command(self) -> str | None:
        """The platform's own command for talking to the bot in private, if it has one."""
        return None

    def reason_to_ignore(self, event: Mapping[str, Any], address: Address) -> str | None:
        if self.allowed_user_ids and address.user not in self.allowed_user_ids:
            return f"user {address.user} is not in allowed_user_ids"
        if (reason := super().reason_to_ignore(event, address)) or address.channel is None:
            return reason
        here = {event["channel_id"], event.get("parent_id"), event.get("current_id")}
        if self.allowed_channel_ids and here.isdisjoint(self.allowed_channel_ids):
            return f"channel {event['channel_id']} is not in allowed_channel_ids"
        return None


@dataclass(frozen=True)
class Account:
    """A bot that should be connected to a platform, unless there is a problem."""

    platform: str
    bot_id: int
    username: str
    config: Any
    digest_channels: frozenset[str] = frozenset()
    problem: str | None = None

    def keeps_talk_in(self, channel_id: str) -> bool:
        """Whether what people write there is stored, for a digest or as context."""
        return channel_id in self.digest_channels or self.config.channel_context > 0


def address_of(platform: str, event: Mapping[str, Any]) -> Address:
    return Address(platform, event["user_id"], None if event["is_dm"] else event["channel_id"])
