"""Strangers' requests to be served, and the operator's decisions on them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from shlex import quote
from typing import Any, Literal

import structlog
from sqlalchemy import Connection, text

from botworker.core.errors import BotworkerError, NotFound
from botworker.core.language import N_, tr
from botworker.core.registry import chat_activities
from botworker.core.turn import Ending, Outcome, Turn
from botworker.platforms.config import PlatformConfig
from botworker.platforms.places.acceptance import named_in_config, refusal

log = structlog.get_logger()

NOT_ACCEPTED = N_(
    "I only answer in places that my operator has accepted, and in DMs with the people in them. "
    "If you run this bot, accept this one on the Places page or with `{command}`, and ask again."
)
MOST_REQUESTS_LISTED = 200

_REQUEST = text("""
    INSERT INTO botworker.places AS old (bot_id, place, kind, name, state, asked_by, asker_name)
    VALUES (:bot_id, :place, :kind, left(:name, 100), 'requested', :person, left(:username, 100))
    ON CONFLICT (bot_id, place) DO UPDATE SET changed_at = now() WHERE old.state = 'requested'
    RETURNING xmax = 0
""")
_DECIDE = text("""
    INSERT INTO botworker.places (bot_id, place, state) VALUES (:bot_id, :place, :state)
    ON CONFLICT (bot_id, place) DO UPDATE SET state = :state, changed_at = now()
""")
_BOTS = text("""
    SELECT b.id, u.username, a.activity_type,
        (SELECT state FROM botworker.places WHERE bot_id = b.id AND place = :place) AS state
    FROM ai_bots b JOIN users u ON u.id = b.user_id JOIN ai_bot_activities a ON a.bot_id = b.id
    WHERE a.activity_type = ANY(:activities) AND lower(u.username) = lower(coalesce(:bot, username))
    ORDER BY u.username
""")
_STORED = """
    SELECT u.username, place, state, kind, p.name, asked_by, asker_name, changed_at
    FROM botworker.places p JOIN ai_bots b ON b.id = p.bot_id JOIN users u ON u.id = b.user_id
    WHERE lower(u.username) = lower(coalesce(:bot, username))
"""
# Anyone can make requests, so there may be any number of them.
_LIST = text(f"""
    ({_STORED} AND state = 'requested' ORDER BY changed_at DESC LIMIT {MOST_REQUESTS_LISTED})
    UNION ALL ({_STORED} AND state <> 'requested' ORDER BY kind = 'person', place)
""")


@dataclass(frozen=True)
class Admission:
    bot: str
    place: str
    state: Literal["requested", "allowed", "denied"]
    kind: Literal["server", "channel", "person"] | None = None
    name: str | None = None
    asked_by: str | None = None
    asker_name: str | None = None
    changed_at: datetime | None = None
    """None if the place is accepted only because the bot's config names it."""


def command_to_allow(place: str, bot: str) -> str:
    return f"botworker places allow {quote(place)} --bot {quote(bot)}"


def turned_away(db: Connection, platform: str, turn: Turn) -> Ending | None:
    """How a message from a place that is not accepted ends: with one notice, and a request."""
    if (refused := refusal(db, platform, turn.bot.id, turn.event)) is None:
        return None
    if refused.place is None:
        return Ending(Outcome.SKIPPED, refused.reason)
    person = f"{platform}:{turn.event['user_id']}"
    command = command_to_allow(refused.place, turn.bot.username)
    request = {"bot_id": turn.bot.id, "place": refused.place, "person": person}
    if db.scalar(_REQUEST, request | _description(turn.event)):
        log.warning("place_requested", bot=turn.bot.username, accept_with=command)
    once = f"stranger:{person}:{refused.place}"
    return Ending(Outcome.REFUSED, refused.reason, tr(NOT_ACCEPTED, command=command), once)


def list_places(db: Connection, bot: str | None = None) -> list[Admission]:
    """The requests come first, the newest on top."""
    stored = [Admission(*row) for row in db.execute(_LIST, {"bot": bot})]
    decided = {(one.bot, one.place) for one in stored if one.state != "requested"}
    named = {
        (row.username, place)
        for row in _bots_on(db, list(_outside_configs()), bot)
        for place in named_in_config(db, row.activity_type.removesuffix("_chat"), row.id)
    } - decided
    kept = [one for one in stored if (one.bot, one.place) not in named]
    return kept + [Admission(name, place, "allowed") for name, place in sorted(named)]


def count_requests(db: Connection) -> int:
    query = text("""
        SELECT count(*) FROM botworker.places JOIN ai_bots b ON b.id = bot_id
        WHERE state = 'requested'
    """)
    return int(db.scalar(query))


def decide(db: Connection, written: str, *, allow: bool, bot: str | None = None) -> list[str]:
    """Returns the names of the bots that it holds for.

    With no `bot`, a place is allowed for the bots that have been asked there, or for all on the
    platform if none has. It is denied for all.
    """
    place = spelled(written)
    platform = place.partition(":")[0]
    if not (bots := _bots_on(db, [platform], bot, place)):
        which = f"named {bot!r} " if bot else ""
        raise NotFound(f"There is no bot {which}with the activity {platform}_chat.")
    if allow:
        bots = (
            [one for one in bots if one.state == "requested"]
            or [one for one in bots if one.state]
            or bots
        )
    record_decision(db, [one.id for one in bots], place, allow=allow)
    return [one.username for one in bots]


def spelled(written: str) -> str:
    """An outside place as it is stored."""
    (platform, _, id), configs = written.strip().partition(":"), _outside_configs()
    if platform not in configs:
        raise BotworkerError(f"Write the place as PLATFORM:ID, with one of {', '.join(configs)}.")
    if len(id) > 255 or not re.fullmatch(configs[platform].place_pattern, id):
        raise BotworkerError(f"{id!r} is not the id of a place or a person on {platform}.")
    return f"{platform}:{configs[platform].usual_spelling(id)}"


def record_decision(db: Connection, bot_ids: list[int], place: str, *, allow: bool) -> None:
    state = "allowed" if allow else "denied"
    db.execute(_DECIDE, [{"bot_id": id, "place": place, "state": state} for id in bot_ids])


def forget(db: Connection, bot_id: int, place: str) -> None:
    """The place is then neither allowed nor denied."""
    delete = text("DELETE FROM botworker.places WHERE bot_id = :bot_id AND place = :place")
    db.execute(delete, {"bot_id": bot_id, "place": place})


def _description(event: Mapping[str, Any]) -> dict[str, Any]:
    kind, name = "channel", event.get("channel_name")
    if event["is_dm"]:
        kind, name = "person", event["username"]
    elif event.get("guild_id"):
        kind, name = "server", event.get("guild_name")
    return {"kind": kind, "name": name or None, "username": event["username"]}


def _outside_configs() -> dict[str, type[PlatformConfig]]:
    chats = chat_activities().items()
    return {name: one.Config for name, one in chats if issubclass(one.Config, PlatformConfig)}


def _bots_on(db: Connection, platforms: list[str], bot: str | None, place: str = "") -> list[Any]:
    activities = [f"{platform}_chat" for platform in platforms]
    return list(db.execute(_BOTS, {"activities": activities, "bot": bot, "place": place}))
