"""What Matrix can do, and how a bot is set up for it."""

import re
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar

from pydantic import Field

from botworker.platforms.activity import activity_for
from botworker.platforms.config import Account, Id, PlatformConfig, TokenVariable, event_of, id_list
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Abilities, Connection, Platform, PlatformError


class MatrixConfig(PlatformConfig):
    connection_keys: ClassVar[frozenset[str]] = frozenset({"token_env", "homeserver"})
    id_pattern: ClassVar[str] = r"^!\S+$"
    place_pattern: ClassVar[str] = r"!\S+|@\S+:\S+"
    person_pattern: ClassVar[str] = r"@\S+:\S+"

    homeserver: str = Field(
        "",
        pattern=r"^(https?://\S+)?$",
        title="Homeserver",
        description="Its address, such as https://matrix.example.org.",
    )
    token_env: TokenVariable = "MATRIX_TOKEN"
    allowed_servers: tuple[Id, ...] = id_list(
        "Invitations from these servers", "With none, only the bot's own; * for any. Names"
    )

    @classmethod
    def id_in(cls, written: str) -> str:
        """A person's id starts with an @ itself, so one or two may be written."""
        return re.sub("^@+", "@", written)

    @property
    def login(self) -> Hashable:
        return self.homeserver, self.token

    def lacks(self) -> str | None:
        return super().lacks() if self.homeserver else "set `homeserver`"

    def accepts_invitation(self, event: Mapping[str, Any], own_id: str) -> bool:
        """`event` is as that of a message from the inviter in that room."""
        inviter, room = event["user_id"], event["channel_id"]
        if self.reason_to_ignore(event_of("matrix", event)):
            return False
        servers = self.allowed_servers or (own_id.partition(":")[2],)
        is_named = inviter in self.allowed_user_ids or room in self.allowed_channel_ids
        return is_named or "*" in servers or inviter.partition(":")[2] in servers


class Matrix(Platform):
    name = "matrix"
    label = "Matrix"
    Config = MatrixConfig
    # An event has 65,536 bytes for the text and its HTML, both escaped and then encrypted.
    # By default Synapse allows one event in five seconds.
    abilities = Abilities(
        6000,
        "utf-8",
        "html",
        edits=True,
        idempotent_send=True,
        catch_up=True,
        listens_alone=True,
        seconds_between_edits=3,
        choosing="reactions",
    )

    def connect(self, account: Account, inbound: Inbound) -> Connection:
        from botworker.platforms.matrix.connection import MatrixConnection

        return MatrixConnection(account, inbound)

    def download(self, config: Any, reference: dict[str, Any], max_bytes: int) -> bytes:
        from botworker.network.fetching import fetch_bytes

        if not (media := re.fullmatch(r"mxc://(\w[\w.:-]*/[\w-]+)", str(reference.get("url")))):
            raise PlatformError("the file has no valid address")
        url = f"{config.homeserver.rstrip('/')}/_matrix/client/v1/media/download/{media[1]}"
        content = fetch_bytes(url, max_bytes, {"Authorization": f"Bearer {config.token}"})
        if "key" not in reference or len(content) > max_bytes:
            return content
        from nio.crypto.attachments import decrypt_attachment

        try:
            key, digest = reference["key"]["k"], reference["hashes"]["sha256"]
            return bytes(decrypt_attachment(content, key, digest, reference["iv"]))
        except Exception:  # The sender's client chose all of these values.
            raise PlatformError("the file cannot be decrypted") from None

    def facts(self, account_id: str) -> dict[str, str]:
        return {"user to invite": account_id}


ACTIVITY = activity_for(Matrix())
