"""The activity that posts what other programs send to `/hooks/BOT/NAME`."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field
from sqlalchemy import Connection, text

from botworker.activities.announcements.announcing import Announcement, AnnouncingActivity
from botworker.activities.unasked import UnaskedConfig
from botworker.core.bot import Bot
from botworker.core.errors import Invalid
from botworker.core.event import Event
from botworker.core.stored_config import EmptyAsObject
from botworker.core.templates import value_at, written
from config.settings import live_secret, public_url

Wanted = bool | int | float | str | None

_USERNAME = text("SELECT username FROM ai_bots b JOIN users u ON u.id = user_id WHERE b.id = :id")
# Anyone can send a bad signature, so that alone raises no alert.
_REFUSALS = text("""
    SELECT name, key, detail FROM botworker.hook_deliveries d
    WHERE bot_id = :bot_id AND result = 'refused' AND received_at > now() - interval '1 day'
        AND NOT EXISTS (SELECT FROM botworker.hook_deliveries
            WHERE (bot_id, name) = (d.bot_id, d.name) AND result <> 'refused'
                AND received_at > d.received_at
                    + CASE d.key WHEN 'refused:429' THEN interval '1 hour' ELSE '0' END)
""")
_UNPROVEN = "refused:401"


class Hook(Announcement):
    secret_env: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$", max_length=60)] = Field(
        title="Secret variable", description="The name of the variable in .env, not the secret."
    )
    when: Annotated[dict[str, Wanted | list[Wanted]], EmptyAsObject] = Field(
        default_factory=dict,
        title="Only when (JSON)",
        description='Such as {"event": "release", "action": ["published", "edited"]}.',
    )

    def reason_to_ignore(self, values: Mapping[str, Any]) -> str | None:
        for path, wanted in self.when.items():
            found = value_at(values, path)
            if _as_texts(wanted).isdisjoint(_as_texts(found)):
                return f"{path} is {written(found)[:60] or 'missing'}, which `when` does not pick"
        return None


class WebhookConfig(UnaskedConfig):
    hooks: list[Hook] = Field(default_factory=list, max_length=100)


class Webhook(AnnouncingActivity):
    type, label, noun = "webhook", "Webhooks", "hook"
    Config = WebhookConfig
    sample_hint = (
        "Paste a payload as JSON. The first hook whose `when` picks it is tried. "
        'Add "event" for what GitHub and GitLab send in a header.'
    )

    def sample(self, db: Connection, config: Any, message: str) -> Event:
        try:
            values = payload_in(message)
        except ValueError as error:
            raise Invalid({"message": str(error)}) from None
        reasons = []
        for name, hook in self.entries(config).items():
            if not (reason := hook.reason_to_ignore(values)):
                event: Event = hook.event_for("", values)
                return event
            reasons.append(f"{name} ignores it: {reason}")
        raise Invalid({"message": "; ".join(reasons) or "add a hook first"})

    def facts(self, db: Connection, bot_id: int) -> dict[str, str]:
        start = f"{public_url()}/hooks/{quote(db.scalar(_USERNAME, {'id': bot_id}), safe='')}"
        return {f"address of {name}": f"{start}/{name}" for name in self.entries_of(db, bot_id)}

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        yield from super().obstacles(db, bot, config)
        for name, hook in self.entries(config).items():
            if not live_secret(hook.secret_env):
                yield f"the hook {name} refuses everything until {hook.secret_env} is set in .env"
        for name, key, detail in db.execute(_REFUSALS, {"bot_id": bot.id}):
            if key == _UNPROVEN:
                yield f"the last request to the hook {name} was refused: {detail}"

    def source_troubles(
        self, db: Connection, bot_id: int, entries: Mapping[str, Any]
    ) -> Iterator[str]:
        for name, key, detail in db.execute(_REFUSALS, {"bot_id": bot_id}):
            if name in entries and key != _UNPROVEN:
                yield f"the hook {name} has refused a delivery: {detail}"


def payload_in(body: str | bytes) -> dict[str, Any]:
    """Raises `ValueError` with a reason that quotes nothing of the body."""
    try:
        payload = json.loads(body)
    except json.JSONDecodeError as error:
        raise ValueError(f"the payload is not valid JSON: {error}") from None
    except (ValueError, RecursionError):
        raise ValueError("the payload is not JSON in UTF-8, or nests too deeply") from None
    if not isinstance(payload, dict):
        raise ValueError("the payload must be a JSON object")
    return payload


def _as_texts(value: Any) -> set[str]:
    return set(map(written, value if isinstance(value, list) else [value]))
