"""The site as its files describe it: by name, in a fixed order, with nothing private of a member.

These documents still hold the secrets. `secrets.py` takes them out.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, text

from botworker.accounts.rooms import list_rooms
from botworker.bots import store
from botworker.bots.directory import Directory
from botworker.bots.references import with_names
from botworker.core.bot import DEFAULT_SETTINGS
from botworker.knowledge.bases.models import AUTO
from botworker.knowledge.bases.store import Base, list_bases
from botworker.operations.site.shapes import Document

# An operator may have allowed a person by their id before they wrote, so `kind` can be unknown.
_PLACES = text("""
    SELECT place, state, coalesce(kind = 'person',
        EXISTS (SELECT FROM botworker.place_members WHERE bot_id = p.bot_id AND person = p.place)
        OR EXISTS (SELECT FROM botworker.turns WHERE sender = p.place)) AS is_private
    FROM botworker.places p WHERE bot_id = :id AND state <> 'requested' ORDER BY place COLLATE "C"
""")
_TESTS = text("""
    SELECT *, person IS NOT NULL OR history <> '[]' AS is_private
    FROM botworker.test_questions WHERE bot_id = :id ORDER BY id
""")
_ANSWERS = text("""
    SELECT id, question, answer, asked_by IS NOT NULL AS is_private
    FROM botworker.knowledge_answers WHERE base_id = :id AND NOT is_draft ORDER BY id
""")
_OF_UPLOADS = """FROM botworker.knowledge_uploads u
    JOIN botworker.knowledge_sources s ON s.id = u.source_id WHERE s.base_id = :id"""
_DIGESTS = text(f"SELECT u.name, sha256(content) {_OF_UPLOADS} ORDER BY u.name")
_CONTENT = text(f"SELECT content {_OF_UPLOADS} AND u.name = :name")

_FIRST_KEYS = ("name", "class", "is_enabled")


@dataclass
class Description:
    site: Document
    bots: dict[str, Document] = field(default_factory=dict)
    bases: dict[str, Document] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many of each kind of private thing."""


def describe(db: Connection) -> Description:
    found = Description({"rooms": [room_entry(room) for room in list_rooms(db)]})
    found.site["rooms"].sort(key=lambda room: room["name"].lower())
    directory = Directory.load(db)
    for bot in store.list_bots(db):
        places, tests = places_of(db, bot), tests_of(db, bot)
        extras = {
            "accepted_places": {one.place: one.state for one in places if not one.is_private},
            "tests": [test_entry(one) for one in tests if not one.is_private],
        }
        found.bots[bot["username"].lower()] = settings_of(bot, directory) | _filled(extras)
        found.left_out["Decisions on one person's DMs"] += _private(places)
        found.left_out["Test questions that were kept from a turn"] += _private(tests)
    for base in list_bases(db):
        answers = answers_of(db, base)
        sources = [source_entry(one) for one in base.sources if one.kind != "uploads"]
        extras = {"sources": sources, "answers": list(map(answer_entry, answers))}
        found.bases[base.name] = base_settings(base) | _filled(extras)
        found.left_out["Questions of saved answers, in their asker's words"] += _private(answers)
    return found


def room_entry(room: dict[str, Any]) -> Document:
    entry = _filled({"name": room["name"], "description": room["description"]})
    return entry if room["is_active"] else entry | {"is_open": False}


def settings_of(bot: store.Record, directory: Directory) -> Document:
    defaults = DEFAULT_SETTINGS.model_dump() | dict.fromkeys(("description", "provider", "model"))
    fields = with_names(store.editable_fields(bot), directory)
    fields["activities"] = {kind: _filled(row) for kind, row in fields["activities"].items()}
    return {
        key: _ordered(value)
        for key, value in fields.items()
        if key not in defaults or value != defaults[key]
    }


def base_settings(base: Base) -> Document:
    model = AUTO if base.is_model_automatic else base.model
    return _filled({"model": model, "paid_by": base.paid_by, "refresh_hours": base.refresh_hours})


def source_entry(source: Any) -> Document:
    return _filled({key: getattr(source, key) for key in ("kind", "location", "base_url")})


def test_entry(test: Any) -> Document:
    keys = ("question", "must_contain", "must_not_contain")
    return _filled({key: getattr(test, key) for key in keys})


def answer_entry(row: Any) -> Document:
    return _filled({"question": "" if row.is_private else row.question, "answer": row.answer})


def places_of(db: Connection, bot: store.Record) -> list[Any]:
    return list(db.execute(_PLACES, {"id": bot["id"]}))


def tests_of(db: Connection, bot: store.Record) -> list[Any]:
    return list(db.execute(_TESTS, {"id": bot["id"]}))


def answers_of(db: Connection, base: Base) -> list[Any]:
    return list(db.execute(_ANSWERS, {"id": base.id}))


def upload_digests(db: Connection, base: Base) -> dict[str, bytes]:
    return {row[0]: row[1] for row in db.execute(_DIGESTS, {"id": base.id})}


def upload_content(db: Connection, base: Base, name: str) -> bytes:
    return bytes(db.scalar(_CONTENT, {"id": base.id, "name": name}))


def _private(rows: list[Any]) -> int:
    return sum(row.is_private for row in rows)


def _filled(fields: Document) -> Document:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def _ordered(value: Any) -> Any:
    """Postgres gives the keys of JSON by their length, and activities by their age."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (key not in _FIRST_KEYS, key))
        return {key: _ordered(value[key]) for key in keys}
    return list(map(_ordered, value)) if isinstance(value, list) else value
