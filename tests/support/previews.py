"""A gateway that has only just connected misses previews, and a paused model sends no more."""

import redis

from botworker.network.previews import PREFIX
from tests.support.waiting import wait_for


def until_previews_are_shown(site, platform, bot):
    leased = """SELECT FROM botworker.connections
        WHERE platform = %s AND bot_id = %s AND lease_until > now()"""
    wait_for(lambda: site.sql(leased, platform, bot.id), "the gateway's lease")
    with redis.Redis.from_url(site.env["REDIS_URL"]) as client:
        channel = f"{PREFIX}*:{platform}_chat"
        wait_for(lambda: client.pubsub_channels(channel), "the gateway to follow previews")
