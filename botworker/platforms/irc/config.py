"""How a bot is set up for IRC, and when two names there are the same."""

import os
import re
from collections.abc import Hashable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from botworker.core.chat import Address
from botworker.platforms.config import PlatformConfig, id_list

_NAME = r"[A-Za-z_\[\]\\`^{|}][\w\[\]\\`^{|}-]{0,31}"
_CHANNEL = r"^[#&][^\s,\x00-\x1f]{1,63}$"
_SAME_LETTERS = str.maketrans("[]\\", "{}|")


def folded(name: str) -> str:
    """Names on IRC are the same in any letter case, and with either kind of bracket."""
    return name.lower().translate(_SAME_LETTERS)


def _only_for_irc(name: str) -> str:
    if re.search("^(BOTWORKER|DB|PG)|(KEY|SECRET|URL)$", name):
        raise ValueError("its value is sent to the server, so it cannot be another secret")
    return name


Channel = Annotated[str, Field(pattern=_CHANNEL), AfterValidator(folded)]
User = Annotated[str, Field(pattern=r"^\S+$", max_length=200), AfterValidator(folded)]


class IrcConfig(PlatformConfig):
    connection_keys: ClassVar[frozenset[str]] = frozenset(
        {"host", "port", "tls", "nick", "account", "password_env"}
    )
    id_pattern: ClassVar[str] = _CHANNEL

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
    allowed_channel_ids: tuple[Channel, ...] = id_list("Only in these channels", "Names")
    allowed_user_ids: tuple[User, ...] = id_list("Only for these users", "Accounts")
    blocked_user_ids: tuple[User, ...] = id_list("Blocked users", "Accounts, ~nick or *!*@host")
    admin_user_ids: tuple[User, ...] = id_list("Admins, for tools", "Accounts")

    @property
    def password(self) -> str:
        return os.environ.get(self.password_env, "").strip()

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
            return f"{self.password_env} is not set; put the password into .env and restart"
        return None

    def reason_to_ignore(self, event: Mapping[str, Any], address: Address) -> str | None:
        for mask in (one for one in self.blocked_user_ids if "@" in one):
            if fnmatchcase(event["mask"], mask):
                return f"{mask} is in blocked_user_ids"
        return super().reason_to_ignore(event, address)
