"""Make reminders and handover answers posts, and give a schedule's place one spelling."""

import json
import zlib
from typing import Any

from alembic import op
from sqlalchemy import text

revision = "0025"
down_revision = "0024"

CHANGES = """
UPDATE botworker.turns SET activity = 'post', event = event - 'relayed' || jsonb_build_object(
    'post', jsonb_build_object('via', activity, 'why', event -> 'relayed')
) WHERE event ? 'relayed' AND conversation LIKE 'relay:%';
"""
_CONFIGS = "SELECT id, bot_id, config_json FROM ai_bot_activities WHERE activity_type = :kind"
_SET_CONFIG = "UPDATE ai_bot_activities SET config_json = CAST(:new AS jsonb) WHERE id = :id"
_VERSIONS = """
    SELECT bot_id, number, fields #> '{activities,scheduled_post,config_json}' AS config
    FROM botworker.bot_versions WHERE strpos(CAST(fields AS text), 'discord_channel_id') > 0
"""
_SET_VERSION = """
    UPDATE botworker.bot_versions
    SET fields = jsonb_set(fields, '{activities,scheduled_post,config_json}', CAST(:new AS jsonb))
    WHERE bot_id = :bot_id AND number = :number
"""
# A digest starts afresh when its conversation changes, and that ends in a checksum of its source.
_SET_SOURCE = """
    UPDATE botworker.schedules SET conversation = regexp_replace(conversation, '[0-9a-f]+$', :sum)
    WHERE bot_id = :bot_id AND activity = 'scheduled_post' AND name = :name
"""


def upgrade() -> None:
    op.execute(CHANGES)
    db = op.get_bind()
    for bot_id, number, config in db.execute(text(_VERSIONS)).all():
        if _respell(config):
            key = {"bot_id": bot_id, "number": number}
            db.execute(text(_SET_VERSION), key | {"new": json.dumps(config)})
    for id, bot_id, config in db.execute(text(_CONFIGS), {"kind": "scheduled_post"}).all():
        if _respell(config):
            db.execute(text(_SET_CONFIG), {"id": id, "new": json.dumps(config)})
        for entry in _entries(config):
            room = entry.get("source_room_id")
            if source := entry.get("source_place") or (room and f"local:{room}"):
                key = {"bot_id": bot_id, "name": str(entry.get("name"))}
                checksum = f"{zlib.crc32(str(source).encode()):x}"
                db.execute(text(_SET_SOURCE), key | {"sum": checksum})
    db.execute(text("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED"))


def _entries(config: Any) -> list[dict[str, Any]]:
    entries = config.get("schedules") if isinstance(config, dict) else None
    return [one for one in entries if isinstance(one, dict)] if isinstance(entries, list) else []


def _respell(config: Any) -> bool:
    old = [entry for entry in _entries(config) if "discord_channel_id" in entry]
    for entry in old:
        if channel := entry.pop("discord_channel_id"):
            entry["place"] = f"discord:{channel}"
    return bool(old)
