"""What Discord can do."""

from typing import Any

from botworker.platforms.activity import activity_for
from botworker.platforms.config import Account
from botworker.platforms.discord.config import DiscordConfig, discord_settings
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Abilities, Connection, Platform

# View Channels, Send Messages, Read Message History, and Send Messages in Threads.
PERMISSIONS = 1 << 10 | 1 << 11 | 1 << 16 | 1 << 38


class Discord(Platform):
    name = "discord"
    label = "Discord"
    Config = DiscordConfig
    # Counting an emoji twice is the safe reading of Discord's limit.
    abilities = Abilities(
        2000, "utf-16-le", "markdown", edits=True, idempotent_send=True, catch_up=True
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

    def digest_needs(self) -> str | None:
        can_read = discord_settings().enable_message_content_intent
        return None if can_read else "DISCORD_ENABLE_MESSAGE_CONTENT_INTENT"


ACTIVITY = activity_for(Discord())
