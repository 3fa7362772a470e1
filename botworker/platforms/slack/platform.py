"""What Slack can do."""

from functools import partial
from typing import Any
from urllib.parse import urlsplit

from botworker.platforms.activity import activity_for
from botworker.platforms.config import Account
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Abilities, Connection, Platform, PlatformError
from botworker.platforms.slack.config import SlackConfig, api_base


class Slack(Platform):
    name = "slack"
    label = "Slack"
    Config = SlackConfig
    # Slack would deal a bot's events out among its connections, and so lose their order.
    abilities = Abilities(
        3500,
        "utf-16-le",
        "markdown",
        edits=True,
        idempotent_send=True,
        catch_up=True,
        listens_alone=True,
        seconds_between_edits=2,
        choosing="buttons",
    )

    def connect(self, account: Account, inbound: Inbound) -> Connection:
        from botworker.platforms.slack.connection import SlackConnection

        return SlackConnection(account, inbound)

    def download(self, config: Any, reference: str, max_bytes: int) -> bytes:
        from botworker.network.fetching import FILE_SECONDS, bytes_of, fetch

        # A member can share a file that lives at any address, and the request carries the token.
        api = urlsplit(api_base())
        hosts = (api.netloc, f"files.{api.netloc}")
        if not reference.startswith(tuple(f"{api.scheme}://{host}/" for host in hosts)):
            raise PlatformError("the file is not stored on Slack")
        # Where the token may not read a file, Slack redirects to its login page.
        read = partial(bytes_of, max_bytes=max_bytes)
        headers = {"Authorization": f"Bearer {config.token}"}
        return fetch(reference, FILE_SECONDS, read, headers, follows_redirects=False)

    def facts(self, account_id: str) -> dict[str, str]:
        return {"link": f"https://slack.com/app_redirect?channel={account_id}"}


ACTIVITY = activity_for(Slack())
