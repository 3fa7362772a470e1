"""For each platform, how the contract test acts as its members and sees what they see."""

from contextlib import contextmanager

from tests.support.discord_application import person
from tests.support.discord_server import FakeDiscord
from tests.support.waiting import wait_for


class DiscordDriver:
    """One bot's account, in one channel."""

    server = FakeDiscord

    def __init__(self, server, variable):
        self._app = server.application()
        self.config, self.env = {"token_env": variable}, server.env | {variable: self._app.token}
        self.channel, self.secret = self._app.channel, self._app.token

    def wait_until_connected(self):
        wait_for(lambda: self._app.connections, "the connection")

    @contextmanager
    def member(self):
        yield person()

    def id_of(self, member):
        return member["id"]

    def dm(self, member, text):
        self._app.dm(member, text)

    def say(self, member, text, *, mention):
        self._app.say(member, f"{self._app.mention} {text}" if mention else text)

    def posts(self):
        """(id, whether it is in the channel, text) for each of the bot's messages."""
        return [(p.id, p.channel_id == self.channel, p.content) for p in self._app.posts]


DRIVERS = {"discord": DiscordDriver}
