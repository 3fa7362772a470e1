"""Whether a bot may speak somewhere: in an accepted place, or in a DM with someone who is in one.

A place is written `PLATFORM:ID`, and is a server, a channel or one person's DMs. It is accepted if
the operator has allowed it or the bot's config names it. The word on the narrowest place counts,
so a channel can be denied inside an accepted server.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from botworker import database
from botworker.core.errors import Invalid
from botworker.core.registry import installed_activities
from botworker.platforms.config import PlatformConfig, event_of

_CONFIGS = """
    (SELECT jsonb_object_agg(activity_type, config_json) FROM ai_bot_activities
     WHERE bot_id = :bot_id) AS activities,
    (SELECT to_jsonb(s) FROM botworker.bot_settings s WHERE bot_id = :bot_id) AS settings
"""
_DECISIONS = """
    SELECT jsonb_object_agg(place, state = 'allowed') FROM botworker.places
    WHERE bot_id = :bot_id AND state <> 'requested'
"""
_ABOUT = database.Statement(f"""
    WITH RECURSIVE around (place, distance) AS (
        SELECT * FROM unnest(CAST(:places AS text[])) WITH ORDINALITY
        UNION SELECT parent, distance + 1 FROM around JOIN botworker.place_parents USING (place)
        WHERE distance < 8
    ), joined AS (
        SELECT place FROM botworker.place_members WHERE bot_id = :bot_id AND person = :first
    )
    SELECT {_CONFIGS},
        ARRAY(SELECT place FROM around ORDER BY distance) AS around,
        ARRAY(TABLE joined) AS joined,
        ({_DECISIONS} AND place IN (SELECT place FROM around UNION TABLE joined)) AS decisions
""")
_SHARED_PLACES = database.Statement(f"""
    SELECT {_CONFIGS},
        ({_DECISIONS} AND kind IS DISTINCT FROM 'person' AND place ^@ :prefix) AS decisions
""")
_NAMED = database.Statement(f"SELECT {_CONFIGS}")


@dataclass(frozen=True)
class Refusal:
    reason: str
    place: str | None = None
    """What the operator would have to accept, unless something else stands in the way."""


def refusal(
    db: Connection,
    platform: str,
    bot_id: int,
    where: Mapping[str, Any],
    *,
    if_accepted: bool = False,
) -> Refusal | None:
    """None if the bot may answer in that conversation now, or post there unasked.

    `where` is a member's event, in which case blocks and allow lists count too. For a post to a
    channel it is `{"channel_id": ID}`. With `if_accepted`, it is not enough to be open to anyone.
    """
    ids = _config_class(platform).ids_around(where)
    places = [f"{platform}:{id}" for id in ids]
    found = _ABOUT.first(db, {"bot_id": bot_id, "places": places, "first": places[0]})
    config = _own_config(platform, found).as_for(where)
    if "user_id" in where and (why := config.reason_to_ignore(event_of(platform, where))):
        return Refusal(why)
    named = _named(platform, config, found, config.named_people | config.named_places)
    verdicts = dict.fromkeys(named, True) | (found.decisions or {})
    for place in found.around:
        if place in verdicts:
            return None if verdicts[place] else Refusal(f"{place} is denied", place)
    if (config.open_to_anyone and not if_accepted) or any(map(verdicts.get, found.joined)):
        return None
    return Refusal(f"{found.around[-1]} is not an accepted place", found.around[-1])


def shared_places(db: Connection, platform: str, bot_id: int) -> list[str]:
    """The ids of the accepted servers and channels, whose members may send the bot DMs."""
    found = _SHARED_PLACES.first(db, {"bot_id": bot_id, "prefix": f"{platform}:"})
    config = _own_config(platform, found)
    named = _named(platform, config, found, config.named_places)
    verdicts = dict.fromkeys(named, True) | (found.decisions or {})
    return sorted(place.partition(":")[2] for place, is_in in verdicts.items() if is_in)


def named_in_config(db: Connection, platform: str, bot_id: int) -> set[str]:
    found = _NAMED.first(db, {"bot_id": bot_id})
    config = _own_config(platform, found)
    return _named(platform, config, found, config.named_people | config.named_places)


def _config_class(platform: str) -> type[PlatformConfig]:
    chat: Any = installed_activities()[f"{platform}_chat"]
    config: type[PlatformConfig] = chat.Config
    return config


def _own_config(platform: str, found: Any) -> PlatformConfig:
    stored = (found.activities or {}).get(f"{platform}_chat")
    with suppress(Invalid):  # The turn reports the mistake. Meanwhile nothing more is opened.
        return _config_class(platform).usable_part(stored)
    return _config_class(platform).parse({})


def _named(platform: str, config: PlatformConfig, found: Any, own_ids: set[str]) -> set[str]:
    """The platform's own activity has bare ids. Elsewhere in a config they are `PLATFORM:ID`."""
    elsewhere = (
        config.usual_spelling(config.id_in(written.partition(":")[2]))
        for written in _strings_in([found.activities, found.settings])
        if written.startswith(f"{platform}:") and len(written.split()) == 1
    )
    return {f"{platform}:{id}" for id in (*own_ids, *elsewhere) if id}


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if not key.startswith("blocked_")]
    if isinstance(value, list):
        for item in value:
            yield from _strings_in(item)
    elif isinstance(value, str):
        yield value
