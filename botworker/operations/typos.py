"""Keys in a bot's configs that nothing reads. They still save, since a board may have its own."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from botworker.bots.store import Record
from botworker.core.registry import installed_activities
from botworker.middleware.entries import BUILT_IN, Entry, short_name, step_class


def unread_keys(record: Record) -> Iterator[str]:
    yield from _in_steps("the steps for every activity", record["middleware"])
    for kind, row in record["activities"].items():
        activity, config = installed_activities().get(kind), row["config_json"]
        if activity and isinstance(config, dict):
            # A custom step may read keys of its own here, so only a near miss is reported.
            yield from _unknown(activity.label, config, activity.Config, is_closed=False)
            yield from _in_steps(activity.label, config.get("middleware"))


def _in_steps(owner: str, entries: Any) -> Iterator[str]:
    for number, entry in enumerate(entries if isinstance(entries, list) else (), 1):
        with suppress(Exception):  # A broken entry is reported by the checks on saving.
            name, where = short_name(entry["class"]), f"step {number} of {owner}"
            yield from _unknown(where, entry, Entry, is_closed=False)
            config = entry.get("config") or {}
            yield from _unknown(where, config, step_class(name).Config, is_closed=name in BUILT_IN)
            if "\b" in config.get("pattern", ""):
                yield rf"{where}: the pattern holds a backspace; in JSON, write \b as \\b"


def _unknown(
    where: str, config: dict[str, Any], model: type[BaseModel], *, is_closed: bool
) -> Iterator[str]:
    known = [field.alias or name for name, field in model.model_fields.items()]
    for key in (key for key in config if key not in known):
        if nearest := get_close_matches(key.lower(), known, 1, 0.75):
            yield f"{where}: nothing reads the key {key!r}; did you mean {nearest[0]!r}?"
        elif is_closed:
            yield f"{where}: nothing reads the key {key!r}; there are {', '.join(known)}"
