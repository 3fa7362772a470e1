"""What a bot's config says on every outside platform, and the account that it stands for."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from botworker.activities.chat_config import ChatConfig
from botworker.core.event import ChatEvent, Interest, Kind, Person, Place, Role
from config.models import lowered
from config.settings import live_secret

_TEXTS = ("link", "reply_to", "reply_to_user", "thread", "title", "emoji")
_WIDER = ("current_id", "parent_id", "guild_id")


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
    person_pattern: ClassVar[str] = r"\S+"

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
    moderator_user_ids: tuple[Id, ...] = id_list("Moderators")
    open_channel_ids: tuple[Id, ...] = Field(
        (),
        title="Channels that all moderators may read",
        description="Moderators see the unanswered questions of public channels, and of these. "
        "Ids, separated by commas.",
    )
    trust_room_moderators: bool = Field(
        False,
        title="Trust a place's own moderators",
        description="In the places that you have accepted, they are the bot's moderators too.",
    )

    @classmethod
    def usual_spelling(cls, written: str) -> str:
        """An id as events have it, where an operator can write it in several ways."""
        return written

    @classmethod
    def id_in(cls, written: str) -> str:
        """The id of a channel, or of the person in `@ID`."""
        return written.removeprefix("@")

    @classmethod
    def ids_around(cls, event: Mapping[str, Any]) -> list[str]:
        """The ids of the places that a conversation is in, the narrowest first."""
        if event.get("is_dm"):
            return [event["user_id"]]
        wider = (event.get(key) for key in _WIDER)
        return [cls.usual_spelling(event["channel_id"]), *filter(None, wider)]

    @property
    def named_places(self) -> set[str]:
        return set(self.allowed_channel_ids)

    @property
    def named_people(self) -> set[str]:
        return {*self.allowed_user_ids, *self.admin_user_ids, *self.moderator_user_ids}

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

    def role_of(self, event: ChatEvent) -> Role:
        """As far as this config names them."""
        config, id = self.as_for(event.payload), event.person.id
        if event.person.is_anonymous:
            return Role.MEMBER
        if id in config.admin_user_ids:
            return Role.ADMIN
        return Role.MODERATOR if id in config.moderator_user_ids else Role.MEMBER

    def is_open(self, event: ChatEvent) -> bool:
        """Whether the platform says that anyone can read it, or the operator that the staff may."""
        payload = event.payload
        if event.place.is_dm or event.is_hidden:
            return False
        wider = () if payload.get("is_private_thread") else ("current_id", "parent_id")
        ids = {self.usual_spelling(payload.get(key) or "") for key in ("channel_id", *wider)}
        named = map(self.usual_spelling, self.open_channel_ids)
        return bool(payload.get("is_public")) or not ids.isdisjoint(named)

    def reason_to_block(self, event: Mapping[str, Any]) -> str | None:
        is_blocked = self.blocked_user_ids and self.as_for(event).blocks(event["user_id"])
        return f"user {event['user_id']} is blocked" if is_blocked else None

    def reason_to_ignore(self, event: ChatEvent) -> str | None:
        if self.allowed_user_ids and event.person.id not in self.allowed_user_ids:
            return f"user {event.person.id} is not one of those whom the bot answers"
        if (reason := super().reason_to_ignore(event)) or event.place.is_dm:
            return reason
        wider = {event.payload.get("parent_id"), event.payload.get("current_id")}
        return (
            self.reason_to_avoid(event.place)
            if wider.isdisjoint(self.allowed_channel_ids)
            else None
        )

    def reason_to_avoid(self, place: Place) -> str | None:
        if (
            self.allowed_channel_ids
            and not place.is_dm
            and place.channel not in self.allowed_channel_ids
        ):
            return f"channel {place.channel} is not one of the bot's channels"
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
    interests: tuple[Interest, ...] = ()
    language: str | None = None

    def wants(self, event: Mapping[str, Any], kind: Kind) -> bool:
        return any(kind in one.kinds for one in self.interests_at(event))

    def needs_roles(self, event: Mapping[str, Any]) -> bool:
        """Whether an overheard message there must come with its sender's rank."""
        return any(one.needs_roles for one in self.interests_at(event))

    def keeps_for(self, event: Mapping[str, Any]) -> float:
        """For how many seconds a message there is needed."""
        reading = (i for i in self.interests_at(event) if {Kind.MESSAGE, Kind.EDIT} & {*i.kinds})
        return max((one.keep_seconds for one in reading), default=0)

    def interests_at(self, event: Mapping[str, Any]) -> list[Interest]:
        if not self.interests or event["is_dm"]:
            return []
        ids = (event.get(key) for key in ("channel_id", *_WIDER))
        around = set(filter(None, ids))
        return [one for one in self.interests if one.place.channel in around]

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
    kind = Kind(payload.get("kind", Kind.ADDRESSED))
    texts: dict[str, Any] = {name: payload.get(name) for name in _TEXTS}
    is_about_another = kind in (Kind.REACTION, Kind.REACTION_REMOVED, Kind.BUTTON)
    message_id = payload.get("reply_to" if is_about_another else "id")
    return ChatEvent(
        key,
        payload,
        text,
        person,
        place,
        is_hidden,
        kind,
        payload.get("bot_id"),
        None if kind in (Kind.JOIN, Kind.SOLVED) else message_id,
        within=tuple(Place(platform, id) for name in _WIDER if (id := payload.get(name))),
        mentions=tuple(payload.get("mentions") or ()),
        files=tuple(file["name"] for file in payload.get("files") or ()),
        opens_thread=bool(payload.get("opens_thread")),
        addresses_bot=bool(payload.get("addresses_bot")),
        **texts,
    )
