"""Trying a draft of a bot on a worker. Nothing is posted, and the bot remembers none of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, text

from botworker import turns
from botworker.accounts.rooms import list_rooms
from botworker.activities.unasked import UnaskedActivity
from botworker.bots.spec import ActivitySpec, check_activity, check_settings
from botworker.bots.store import Record, spec_with_secrets
from botworker.core.errors import Invalid
from botworker.core.event import LOCAL
from botworker.core.registry import chats_by_type, installed_activities
from botworker.core.text import storable
from botworker.core.turn import SCHEDULED_QUEUE, Mode
from botworker.platforms.local.activity import LocalChat, LocalChatConfig, dry_run_payload
from botworker.platforms.local.chat import Target

_SHAPING = ("middleware", "memory", "default_mode", "guardrails", "crisis_resources")


def usual_setting(db: Connection, activities: Mapping[str, Any]) -> tuple[str, int | None]:
    """A chat activity that the bot has on, and a room that it answers in if it takes no DMs."""
    on = [kind for kind in chats_by_type() if activities.get(kind, {}).get("is_enabled")]
    if on and LocalChat.type not in on:
        return on[0], None
    with suppress(Invalid):  # The trial reports the mistake.
        config = LocalChatConfig.parse(activities.get(LocalChat.type, {}).get("config_json"))
        if not config.respond_in_dm:
            rooms = (room["id"] for room in list_rooms(db) if room["is_active"])
            allowed = (id for id in rooms if id in (config.allowed_room_ids or [id]))
            return LocalChat.type, next(allowed, None)
    return LocalChat.type, None


def try_draft(
    db: Connection,
    fields: Any,
    saved: Record | None,
    user_id: int,
    message: str,
    *,
    live: bool,
    kind: str = LocalChat.type,
    history: Sequence[Mapping[str, str]] = (),
    room_id: int | None = None,
    is_watched: bool = False,
) -> int:
    """Run a message through the pipeline of the activity `kind`, and return the turn's id.

    It is a DM unless a room is given, and has no history but the one that is given. An activity
    that speaks unasked makes a sample event of the message, and handles that.

    `live` calls the model, within the saved bot's budget. A call that needs a yes waits for one
    if the trial `is_watched`, and is refused otherwise.
    """
    spec = spec_with_secrets(fields, saved)
    activity = spec.activities.get(kind, ActivitySpec())
    check_activity(db, kind, activity)
    check_settings(spec)
    config = activity.config_json
    unasked = installed_activities().get(kind)
    if not isinstance(unasked, UnaskedActivity):
        unasked = None
        if kind != LocalChat.type:
            # Its ids are another platform's. The rest shapes the answer.
            config = {key: config.get(key) for key in _SHAPING}
        if not message.strip():
            raise Invalid({"message": "write a message to try"})
    if live and saved is None:
        raise Invalid(
            {"message": "save the bot first: a real call needs a budget to count against"}
        )
    ids = {"id": saved["id"], "user_id": saved["user_id"]} if saved else {"id": 0, "user_id": 0}
    bot = spec.model_dump(mode="json", exclude={"activities"}) | ids | {"is_active": True}
    place = Target(room_id) if room_id else Target(to_user_id=ids["user_id"])
    event = dry_run_payload(db, user_id, place, message)
    event["dry_run"]["history"] = list(history)
    new = turns.NewTurn(
        ids["id"],
        LocalChat.type,
        f"playground:{uuid4()}",
        event,
        f"playground:{user_id}",
        f"{LOCAL}:{user_id}",
        mode=Mode.TRIAL if live else Mode.DRY_RUN,
        draft={"bot": bot, "config": config},
    )
    if unasked:
        sample = unasked.sample(db, config, message)
        name = db.scalar(text("SELECT username FROM users WHERE id = :id"), {"id": user_id})
        where = sample.place or f"{LOCAL}:{room_id or f'@{user_id}'}"
        about = {"user_id": str(user_id), "username": name, "place": str(where)}
        event, words = {**sample.payload, "sample": about}, storable(sample.text)
        new = replace(new, activity=kind, event=event, text=words, queue=SCHEDULED_QUEUE)
    if is_watched:
        new = replace(new, event={**new.event, "is_watched": True})
    return int(turns.create(db, new)[0].id)
