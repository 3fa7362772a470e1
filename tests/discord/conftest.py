"""The real gateway process and real workers, against a fake Discord."""

from contextlib import closing, contextmanager

import pytest

from botworker.hosting.redis_server import embedded_redis
from tests.conftest import running
from tests.support.discord_application import person
from tests.support.discord_server import FakeDiscord
from tests.support.site import Site
from tests.support.waiting import wait_for

INTENT = {"DISCORD_ENABLE_MESSAGE_CONTENT_INTENT": "true"}


def discord_bot(site, discord, **options):
    """A bot whose `app` is an application of its own."""
    bot = site.bot(activity=None)
    bot.app, bot.token_env = discord.application(**options), f"BOT{bot.id}_TOKEN"
    configure(site, bot)
    return bot


def configure(site, bot, **config):
    site.configure(
        bot, {"token_env": bot.token_env, "open_to_anyone": True} | config, "discord_chat"
    )


def spawn_gateway(site, discord, *bots, **env):
    tokens = {bot.token_env: bot.app.token for bot in bots}
    return site.spawn("gateway", **discord.env | tokens | env)


def connected(*bots, times=1):
    wait_for(lambda: all(len(bot.app.connections) == times for bot in bots), "the connections")


def settled(site, bot, turns):
    """Wait for this many turns and their delivery. Returns all that the bot has posted."""
    site.finished(bot, turns)
    unsent = "SELECT 1 FROM botworker.outbox WHERE bot_id = %s AND parked_at IS NULL"
    wait_for(lambda: not site.sql(unsent, bot.id), "an empty outbox")
    return bot.app.texts(0)


@contextmanager
def switched_off_afterwards(site):
    try:
        yield
    finally:
        for process in site.processes:
            if process.name == "gateway":
                process.kill()
        site.sql("UPDATE ai_bot_activities SET is_enabled = false")


@pytest.fixture(scope="session")
def discord():
    with FakeDiscord() as fake:
        yield fake


@pytest.fixture(scope="session")
def site(new_database, migrated, provider, tmp_path_factory):
    """Apart from the site of the other tests, since a gateway serves every bot in its database."""
    folder = tmp_path_factory.mktemp("discord")
    with (
        running(embedded_redis, folder / "redis") as redis,
        closing(Site(folder, new_database(migrated), redis.url, provider)) as shared,
    ):
        shared.start("listener", "worker")
        yield shared


@pytest.fixture(scope="module")
def _connected_bots(site, discord, request):
    """One gateway for the module, with a bot for each test: connecting one takes seconds."""
    count = sum(item.path == request.path for item in request.session.items)
    with switched_off_afterwards(site):
        bots = [discord_bot(site, discord) for _ in range(count)]
        gateway = spawn_gateway(site, discord, *bots, **INTENT)
        gateway.ready()
        connected(*bots)
        yield bots
        assert "Traceback" not in gateway.logs()


@pytest.fixture
def bot(_connected_bots):
    return _connected_bots.pop()


@pytest.fixture
def app(bot):
    return bot.app


@pytest.fixture
def alice():
    return person()
