"""A site with a gateway for one platform. A module names its own as `PLATFORMS`."""

from contextlib import closing

import pytest

from botworker.hosting.redis_server import embedded_redis
from botworker.platforms.activity import installed_platforms
from tests.conftest import running
from tests.platforms.drivers import DRIVERS
from tests.support.site import Site
from tests.support.waiting import wait_for


def pytest_generate_tests(metafunc):
    if "site" in metafunc.fixturenames:
        metafunc.parametrize("site", metafunc.module.PLATFORMS, indirect=True, scope="module")


def pytest_collection_modifyitems(items):
    def applies(item):
        mark = item.get_closest_marker("only_with")
        platform = mark and installed_platforms()[item.callspec.params["site"]]
        return not mark or getattr(platform.abilities, mark.args[0])

    items[:] = filter(applies, items)


@pytest.fixture(scope="module")
def site(request, new_database, migrated, provider, tmp_path_factory):
    """With a connected bot for each test, since connecting one takes seconds."""
    folder, driver = tmp_path_factory.mktemp(request.param), DRIVERS[request.param]
    with (
        driver.server() as server,
        running(embedded_redis, folder / "redis") as redis,
        closing(Site(folder, new_database(migrated), redis.url, provider)) as site,
    ):
        site.platform, site.server = installed_platforms()[request.param], server
        tests = [name for name in vars(request.module) if name.startswith("test_")]
        site.bots = [site.bot(activity=None) for _ in tests]
        for bot in site.bots:
            bot.driver = driver(server, f"BOT{bot.id}_TOKEN")
            configure(site, bot)
            site.env |= bot.driver.env
        site.env["BOTWORKER_RATE_LIMIT"] = "0"
        if prepare := getattr(request.module, "prepare", None):
            prepare(site)
        *_, site.gateway = site.start("listener", "worker", "gateway")
        yield site
        assert "Traceback" not in site.logs()


@pytest.fixture
def bot(site):
    bot = site.bots.pop()
    bot.driver.wait_until_connected()
    return bot


@pytest.fixture
def alice(bot):
    with bot.driver.member() as member:
        yield member


def configure(site, bot, **config):
    config = bot.driver.config | {"open_to_anyone": True} | config
    site.configure(bot, config, f"{site.platform.name}_chat")


def queue_part(site, turn, platform, channel, text, nonce):
    """Put one more part of a turn's reply in the outbox, as a worker would."""
    insert = """INSERT INTO botworker.outbox
        (platform, turn_id, bot_id, channel_id, part, content, nonce)
        VALUES (%s, %s, %s, %s, 1, %s, %s)"""
    site.sql(insert, platform, turn.id, turn.bot_id, channel, text, nonce)


def texts(bot, count):
    """The bot's messages, once it has this many that are no previews."""

    def whole():
        found = [text for _, _, text in bot.driver.posts() if not text.endswith(" …")]
        return found if len(found) >= count else None

    return wait_for(whole, f"{count} messages")
