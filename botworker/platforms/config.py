"""What a bot's config says on every outside platform, and the account that it stands for."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from botworker.activities.chat_config import ChatConfig
from botworker.core.event import ChatEvent, Person, Place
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

    def reason_to_ignore(self, event: ChatEvent) -> str | None:
        if self.allowed_user_ids and event.person.id not in self.allowed_user_ids:
            return f"user {event.person.id} is not in allowed_user_ids"
        if (reason := super().reason_to_ignore(event)) or event.place.is_dm:
            return reason
        wider = {event.payload.get("parent_id"), event.payload.get("current_id")}
        return (
            self.reason_to_avoid(event.place)
            if wider.isdisjoint(self.allowed_channel_ids)
            else None
        )

    def reason_to_avoid(self, place: Place) -> str | None:
        if self.allowed_channel_ids and place.channel not in self.allowed_channel_ids:
            return f"channel {place.channel} is not in allowed_channel_ids"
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


def event_of(platform: str, payload: Mapping[str, Any], key: str = "", text: str = "") -> ChatEvent:
    """From the fields that every platform's connection gives to `Inbound`."""
    is_dm, is_anonymous = payload["is_dm"], bool(payload.get("is_anonymous"))
    person = Person(
        platform, payload["user_id"], payload.get("username"), is_anonymous=is_anonymous
    )
    place = Place(platform, payload.get("channel_id"), person.id if is_dm else None)
    is_hidden = not is_dm and bool(payload.get("command", {}).get("private"))
    return ChatEvent(key, payload, text, person, place, is_hidden)
