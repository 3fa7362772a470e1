"""What IRC can do."""

from botworker.platforms.activity import activity_for
from botworker.platforms.config import Account
from botworker.platforms.inbound import Inbound
from botworker.platforms.irc.config import IrcConfig
from botworker.platforms.platform import Abilities, Connection, Platform


class Irc(Platform):
    name = "irc"
    label = "IRC"
    Config = IrcConfig
    # A line has 512 bytes, which include our full name, the channel, and the nick that we answer.
    abilities = Abilities(
        320,
        "utf-8",
        "plain",
        edits=False,
        idempotent_send=False,
        catch_up=False,
        listens_alone=True,
        whispers=True,
    )

    def connect(self, account: Account, inbound: Inbound) -> Connection:
        from botworker.platforms.irc.connection import IrcConnection

        return IrcConnection(account, inbound)

    def parts_of(self, reply: str) -> list[str]:
        from botworker.platforms.irc.lines import lines_of

        return lines_of(reply, self.abilities.max_length)


ACTIVITY = activity_for(Irc())
