"""What Telegram can do."""

import json
from typing import Any
from urllib.parse import quote

from botworker.core.errors import BotworkerError
from botworker.platforms.activity import activity_for
from botworker.platforms.config import Account
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Abilities, Connection, Platform, PlatformError
from botworker.platforms.telegram.config import TelegramConfig, api_base


class Telegram(Platform):
    name = "telegram"
    label = "Telegram"
    Config = TelegramConfig
    # The limit is 4,096 once the markup is parsed, and that pads a table.
    abilities = Abilities(
        3500,
        "utf-16-le",
        "markdown",
        edits=True,
        idempotent_send=False,
        catch_up=True,
        listens_alone=True,
        seconds_between_edits=3,
        choosing="buttons",
        removes_buttons=True,
    )

    def connect(self, account: Account, inbound: Inbound) -> Connection:
        from botworker.platforms.telegram.connection import TelegramConnection

        return TelegramConnection(account, inbound)

    def download(self, config: Any, reference: str, max_bytes: int) -> bytes:
        from botworker.network.fetching import fetch_bytes

        try:
            asking = f"{api_base()}/bot{config.token}/getFile?file_id={quote(reference, safe='')}"
            path = json.loads(fetch_bytes(asking, 10_000))["result"]["file_path"]
            return fetch_bytes(f"{api_base()}/file/bot{config.token}/{quote(path)}", max_bytes)
        except (BotworkerError, ValueError, LookupError) as error:
            cause = (
                str(error).replace(config.token, "[redacted]") if config.token else config.lacks()
            )
            raise PlatformError(f"Telegram did not give the file: {cause}") from None

    def facts(self, account_id: str) -> dict[str, str]:
        return {"link": f"https://t.me/{account_id}"}


ACTIVITY = activity_for(Telegram())
