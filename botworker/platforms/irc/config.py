"""How a bot is set up for IRC, and when two names there are the same."""

import re
from collections.abc import Hashable, Mapping
from fnmatch import fnmatchcase
from string import ascii_lowercase, ascii_uppercase
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, PrivateAttr

from botworker.core.event import ChatEvent
from botworker.platforms.config import PlatformConfig, id_list
from config.settings import live_secret

_NAME = r"[A-Za-z_\[\]\\`^{|}][\w\[\]\\`^{|}-]{0,31}"
_CHANNEL = r"^[#&][^\s,\x00-\x1f]{1,63}$"
_SMALL_LETTERS = str.maketrans(ascii_uppercase, ascii_lowercase)
# By the server's CASEMAPPING. Under any other, only letter case makes no difference.
_SAME_SIGNS = {
    "rfc1459": str.maketrans("[]\\", "{}|"),
    "strict-rfc1459": str.maketrans("[]\\", "{}|"),
    "rfc1459-strict": str.maketrans("[]\\", "{}|"),
}
USUAL_CASEMAPPING = "rfc1459"
_PEOPLE = ("allowed_user_ids", "blocked_user_ids", "admin_user_ids", "moderator_user_ids")


def folded(name: str, casemapping: str = USUAL_CASEMAPPING) -> str:
    """One spelling for all the names that a server takes to be the same."""
    if casemapping != "ascii" and casemapping not in _SAME_SIGNS:
        return name.lower()
    return name.translate(_SMALL_LETTERS).translate(_SAME_SIGNS.get(casemapping, {}))


def channel_id(name: str) -> str:
    """A schedule names its channel with no server at hand, so this is the same on all of them."""
    return folded(name.lower())


def _only_for_irc(name: str) -> str:
    if re.search("^(BOTWORKER|DB|PG)|(KEY|SECRET|URL)$", name):
        raise ValueError("its value is sent to the server, so it cannot be another secret")
    return name


Channel = Annotated[str, Field(pattern=_CHANNEL)]
ChannelId = Annotated[Channel, AfterValidator(channel_id)]
User = Annotated[str, Field(pattern=r"^\S+$", max_length=200)]


class IrcConfig(PlatformConfig):
    connection_keys: ClassVar[frozenset[str]] = frozenset(
        {"host", "port", "tls", "nick", "account", "password_env"}
    )
    id_pattern: ClassVar[str] = _CHANNEL
    person_pattern: ClassVar[str] = f"~?{_NAME}"

    host: str = Field(
        "", pattern=r"^[\w.:-]*$", title="Server", description="As in irc.libera.chat."
    )
    port: int | None = Field(None, ge=1, le=65535, title="Port", description="Empty for the usual.")
    tls: bool = Field(True, title="Use TLS")
    nick: str = Field("", pattern=f"^({_NAME})?$", title="Nick")
    account: str = Field(
        "", pattern=r"^\S*$", title="Account", description="If it is not the nick."
    )
    password_env: Annotated[str, AfterValidator(_only_for_irc)] = Field(
        "IRC_PASSWORD",
        pattern=r"^[A-Z][A-Z0-9_]*$",
        title="Password variable",
        description="The name of the variable in .env. If that is set, the bot logs in with SASL.",
    )
    channels: tuple[Channel, ...] = id_list("Channels to join", "Such as #help")
    seconds_per_line: float = Field(
        2, ge=0, le=60, title="Seconds between lines", description="After the first five."
    )
    allowed_channel_ids: tuple[ChannelId, ...] = id_list("Only in these channels", "Names")
    allowed_user_ids: tuple[User, ...] = id_list("Only for these users", "Accounts")
    blocked_user_ids: tuple[User, ...] = id_list("Blocked users", "Accounts, ~nick or *!*@host")
    admin_user_ids: tuple[User, ...] = id_list("Admins, for tools", "Accounts")
    moderator_user_ids: tuple[User, ...] = id_list("Moderators", "Accounts")

    _as_written: dict[str, tuple[str, ...]] = PrivateAttr()

    def model_post_init(self, _context: Any) -> None:
        self._as_written = {key: getattr(self, key) for key in _PEOPLE}
        vars(self).update(self._people_under(USUAL_CASEMAPPING))

    def as_for(self, event: Mapping[str, Any]) -> Self:
        casemapping = event.get("casemapping", USUAL_CASEMAPPING)
        return self.model_copy(update=self._people_under(casemapping))

    def _people_under(self, casemapping: str) -> dict[str, tuple[str, ...]]:
        lists = self._as_written.items()
        return {key: tuple(folded(name, casemapping) for name in names) for key, names in lists}

    @classmethod
    def usual_spelling(cls, written: str) -> str:
        return channel_id(written) if written.startswith(("#", "&")) else folded(written, "ascii")

    @property
    def named_places(self) -> set[str]:
        return super().named_places | set(map(channel_id, self.channels))

    @property
    def password(self) -> str:
        return live_secret(self.password_env)

    @property
    def login(self) -> Hashable:
        return (
            self.host.lower(),
            self.port,
            self.tls,
            folded(self.nick),
            self.account,
            self.password,
        )

    def lacks(self) -> str | None:
        if not (self.host and self.nick):
            return "set `host` and `nick`"
        if "password_env" in self.model_fields_set and not self.password:
            return f"{self.password_env} is not set; put the password into .env"
        return None

    def reason_to_block(self, event: Mapping[str, Any]) -> str | None:
        if not self.blocked_user_ids:
            return None
        for mask in (one for one in self.as_for(event).blocked_user_ids if "@" in one):
            if fnmatchcase(event.get("mask", ""), mask.replace("[", "[[]")):
                return f"{mask} is blocked"
        return super().reason_to_block(event)

    def reason_to_ignore(self, event: ChatEvent) -> str | None:
        config = self.as_for(event.payload)
        return self.reason_to_block(event.payload) or PlatformConfig.reason_to_ignore(config, event)
