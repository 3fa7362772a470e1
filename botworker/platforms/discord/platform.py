"""What Discord can do."""

from collections.abc import Collection, Iterator
from typing import Any

from botworker.core.event import Kind
from botworker.platforms.activity import activity_for
from botworker.platforms.config import Account
from botworker.platforms.discord.config import DiscordConfig, discord_settings
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Abilities, Connection, Platform

# View Channels, Send Messages, Read Message History, and Send Messages in Threads.
PERMISSIONS = 1 << 10 | 1 << 11 | 1 << 16 | 1 << 38

_NEEDS = (
    "it cannot {what}: switch on the {intent} intent in the developer portal, and set {setting}"
)


class Discord(Platform):
    name = "discord"
    label = "Discord"
    Config = DiscordConfig
    # Counting an emoji twice is the safe reading of Discord's limit.
    abilities = Abilities(
        2000,
        "utf-16-le",
        "markdown",
        edits=True,
        idempotent_send=True,
        catch_up=True,
        choosing="buttons",
        removes_buttons=True,
    )

    def connect(self, account: Account, inbound: Inbound) -> Connection:
        from botworker.platforms.discord.connection import DiscordConnection

        return DiscordConnection(account, inbound)

    def download(self, config: Any, reference: str, max_bytes: int) -> bytes:
        from botworker.network.fetching import fetch_bytes

        return fetch_bytes(reference, max_bytes)

    def facts(self, account_id: str) -> dict[str, str]:
        link = (
            f"https://discord.com/oauth2/authorize?client_id={account_id}"
            f"&scope=bot+applications.commands&permissions={PERMISSIONS}"
        )
        return {"invite link": link}

    def lacks_for(self, kinds: Collection[Kind]) -> Iterator[str]:
        if (Kind.MESSAGE in kinds or Kind.EDIT in kinds) and (setting := self.digest_needs()):
            yield _NEEDS.format(what="read channels", intent="Message Content", setting=setting)
        if Kind.JOIN in kinds and not discord_settings().enable_members_intent:
            setting = "DISCORD_ENABLE_MEMBERS_INTENT"
            yield _NEEDS.format(what="see joins", intent="Server Members", setting=setting)

    def digest_needs(self) -> str | None:
        can_read = discord_settings().enable_message_content_intent
        return None if can_read else "DISCORD_ENABLE_MESSAGE_CONTENT_INTENT"


ACTIVITY = activity_for(Discord())
