"""Creating, reading, changing and deleting bots. Every operator interface goes through here."""

import hashlib
import json
from typing import Any

from sqlalchemy import Connection, TextClause, text

from botworker.accounts.names import system_user
from botworker.bots import inheritance
from botworker.bots.affordability import check_fallbacks
from botworker.bots.masking import unmasked
from botworker.bots.package_steps import with_package_steps_required
from botworker.bots.spec import (
    COLUMNS,
    BotSpec,
    check_activity,
    check_catalogue,
    check_providers,
    check_settings,
    check_staff_place,
    parse_spec,
)
from botworker.budget.caps import standings
from botworker.core.bot import BotSettings
from botworker.core.errors import BotworkerError, Invalid, NotFound

Record = dict[str, Any]

_RECORDS = f"""
    SELECT b.id, b.user_id, u.username, {", ".join(f"b.{name}" for name in COLUMNS)},
        b.created_at, b.updated_at,
        coalesce(w.spent, 0) AS weekly_spend_usd, w.system_tokens,
        (SELECT created_at FROM botworker.inheritances WHERE bot_id = b.id) AS inherited_at,
        EXISTS (SELECT FROM users WHERE lower(username) = lower(b.name) AND NOT is_system)
            AS is_named_like_a_member,
        (SELECT mask_key || ':' || b.id FROM botworker.installation) AS mask_key,
        (SELECT settings FROM botworker.bot_settings WHERE bot_id = b.id),
        (SELECT coalesce(json_object_agg(activity_type,
            json_build_object('is_enabled', is_enabled, 'config_json', config_json) ORDER BY id),
            '{{}}')
         FROM ai_bot_activities WHERE bot_id = b.id) AS activities
    FROM ai_bots b
    JOIN users u ON u.id = b.user_id
    LEFT JOIN botworker.weekly_spend w ON w.bot_id = b.id AND w.week = botworker.week_of(now())
"""

_INSERT = text(f"""
    INSERT INTO ai_bots (user_id, {", ".join(COLUMNS)})
    VALUES (:user_id, {", ".join(f":{name}" for name in COLUMNS)})
    RETURNING id
""")

_UPDATE = text(f"""
    UPDATE ai_bots SET {", ".join(f"{name} = :{name}" for name in COLUMNS)},
        updated_at = clock_timestamp()
    WHERE id = :id
""")

_SAVE_ACTIVITY = text("""
    INSERT INTO ai_bot_activities (bot_id, activity_type, is_enabled, config_json)
    VALUES (:bot_id, :kind, :is_enabled, CAST(:config AS jsonb))
    ON CONFLICT (bot_id, activity_type)
    DO UPDATE SET is_enabled = excluded.is_enabled, config_json = excluded.config_json
""")
_DROP_SETTINGS = text("DELETE FROM botworker.bot_settings WHERE bot_id = :id")


class Outdated(BotworkerError):
    """The bot has changed since the version that an edit started from."""


def list_bots(db: Connection, limit: int | None = None, offset: int = 0) -> list[Record]:
    query = text(_RECORDS + "ORDER BY b.id LIMIT :limit OFFSET :offset")
    return _records(db, query, limit=limit, offset=offset)


def bot_with_id(db: Connection, bot_id: int) -> Record:
    if found := _records(db, text(_RECORDS + "WHERE b.id = :id"), id=bot_id):
        return found[0]
    raise NotFound(f"There is no bot with id {bot_id}.")


def find_bot(db: Connection, username: str) -> Record | None:
    query = text(_RECORDS + "WHERE lower(u.username) = lower(:username)")
    return next(iter(_records(db, query, username=username.removeprefix("@"))), None)


def get_bot(db: Connection, username: str) -> Record:
    if bot := find_bot(db, username):
        return bot
    raise NotFound(f"There is no bot named {username!r}. `botworker bots list` shows them.")


def editable_fields(bot: Record) -> Record:
    return {name: bot[name] for name in BotSpec.model_fields}


def version_of(bot: Record) -> str:
    """Made from the content, since an edit by plain SQL need not touch `updated_at`."""
    content = json.dumps(editable_fields(bot), sort_keys=True, default=str)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def spec_with_secrets(fields: Any, saved: Record | None) -> BotSpec:
    """Check a bot's fields, and replace masks with the secrets of the saved bot."""
    checked = parse_spec(fields).model_dump()
    return parse_spec(unmasked(checked, saved))


def create_bot(db: Connection, fields: Any) -> Record:
    spec = spec_with_secrets(fields, None)
    check_providers(db, spec, {})
    check_staff_place(db, spec, {})
    check_catalogue(spec, {})
    check_fallbacks(db, spec.model_dump(), {})
    user_id = system_user(db, spec.username)
    if find_bot(db, spec.username):
        raise Invalid({"username": f"there is already a bot named {spec.username!r}"})
    bot_id = db.scalar(_INSERT, spec.model_dump() | {"user_id": user_id})
    inheritance.start_afresh(db, bot_id, user_id)
    if spec.keep_old_dms:
        inheritance.take_back_threads(db, bot_id, user_id)
    _save_settings(db, bot_id, spec, stored_steps=[])
    _save_activities(db, bot_id, spec, stored={})
    return get_bot(db, spec.username)


def update_bot(
    db: Connection, username: str, changes: Record, version: str | None = None
) -> Record:
    """Change the given fields and keep the others. `activities` is replaced as a whole."""
    # Lock before reading, so that two edits of different fields both survive.
    bot = get_bot(db, username)
    db.execute(text("SELECT FROM ai_bots WHERE id = :id FOR NO KEY UPDATE"), bot)
    db.execute(text("SELECT FROM ai_bot_activities WHERE bot_id = :id FOR NO KEY UPDATE"), bot)
    bot = get_bot(db, username)
    if version not in (None, version_of(bot)):
        raise Outdated("Someone else has changed this bot since you opened it. Nothing was saved.")
    spec = spec_with_secrets(editable_fields(bot) | changes, bot)
    if spec.username.lower() != bot["username"].lower():
        raise Invalid({"username": "a bot's username cannot change; add a new bot instead"})
    check_providers(db, spec, bot)
    check_staff_place(db, spec, bot)
    check_catalogue(spec, bot)
    check_fallbacks(db, spec.model_dump(), bot)
    # Tells the triggers that guard against a board's admin page that this save is ours.
    db.execute(text("SELECT set_config('botworker.is_saving', 'on', true)"))
    db.execute(_UPDATE, spec.model_dump() | {"id": bot["id"]})
    if spec.keep_old_dms and not bot["keep_old_dms"]:
        inheritance.take_back_threads(db, bot["id"], bot["user_id"])
    _save_settings(db, bot["id"], spec, stored_steps=bot["middleware"])
    _save_activities(db, bot["id"], spec, stored=bot["activities"])
    return get_bot(db, username)


def set_active(db: Connection, username: str, active: bool) -> None:
    """Unlike an edit, this works on a bot that is otherwise invalid."""
    db.execute(
        text("UPDATE ai_bots SET is_active = :on, updated_at = clock_timestamp() WHERE id = :id"),
        {"id": get_bot(db, username)["id"], "on": active},
    )


def apply_bot(db: Connection, fields: Any) -> str:
    """Make a bot match a full description. Says what that took."""
    spec = parse_spec(fields)
    existing = find_bot(db, spec.username)
    if existing is None:
        create_bot(db, fields)
        return "created"
    updated = update_bot(db, spec.username, spec.model_dump())
    return "unchanged" if editable_fields(updated) == editable_fields(existing) else "updated"


def delete_bot(db: Connection, username: str) -> None:
    """The bot's user, messages and ledger rows stay."""
    bot = get_bot(db, username)
    db.execute(text("DELETE FROM ai_bots WHERE id = :id"), bot)
    db.execute(_DROP_SETTINGS, bot)
    db.execute(text("DELETE FROM botworker.bot_versions WHERE bot_id = :id"), bot)


def _records(db: Connection, query: TextClause, **values: object) -> list[Record]:
    """With each bot's own settings and its standing as fields beside its columns."""
    records = [dict(row) for row in db.execute(query, values).mappings()]
    for record in records:
        record |= BotSettings.model_validate(record.pop("settings") or {}).model_dump()
    for record, standing in zip(records, standings(db, records), strict=True):
        record["is_spent"] = standing.blocked_by is not None
        record["message_needs_usd"] = standing.needs
        record["budget_problem"] = str(standing) if standing.blocked_by else None
    return records


def _save_settings(db: Connection, bot_id: int, spec: BotSpec, stored_steps: list[Any]) -> None:
    if spec.middleware != stored_steps:
        check_settings(spec)
    db.execute(_DROP_SETTINGS, {"id": bot_id})
    own = spec.model_dump(mode="json", include=set(BotSettings.model_fields), exclude_defaults=True)
    if own:
        insert = text("INSERT INTO botworker.bot_settings VALUES (:id, CAST(:own AS jsonb))")
        db.execute(insert, {"id": bot_id, "own": json.dumps(with_package_steps_required(own))})


def _save_activities(db: Connection, bot_id: int, spec: BotSpec, stored: Record) -> None:
    db.execute(
        text("DELETE FROM ai_bot_activities WHERE bot_id = :id AND activity_type <> ALL(:kept)"),
        {"id": bot_id, "kept": list(spec.activities)},
    )
    problems: dict[str, str] = {}
    for kind, activity in spec.activities.items():
        # What is already stored must not block an edit elsewhere, such as a lower budget.
        if kind not in stored or (stored[kind]["config_json"] or {}) != activity.config_json:
            try:
                check_activity(db, kind, activity)
            except Invalid as error:  # The operator sees every activity's mistakes at once.
                problems |= error.problems
                continue
        db.execute(
            _SAVE_ACTIVITY,
            {
                "bot_id": bot_id,
                "kind": kind,
                "is_enabled": activity.is_enabled,
                "config": json.dumps(with_package_steps_required(activity.config_json)),
            },
        )
    if problems:
        raise Invalid(problems)
