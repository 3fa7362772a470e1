"""The form control for each field of a model: what it shows, and what its input means."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from botworker.bots.directory import Directory
from botworker.bots.labels import entry_lists, wording_of
from botworker.bots.references import kind_of
from botworker.core.event import LOCAL

_BY_NAME = {"room_id": "room", "room_ids": "rooms", "user_id": "user", "user_ids": "users"}


@dataclass(frozen=True)
class Control:
    key: str
    kind: str
    label: str
    hint: str = ""
    default: Any = None
    options: tuple[str, ...] = ()

    def show(self, values: dict[str, Any], directory: Directory) -> list[str]:
        """What the browser sends back if nobody touches the control."""
        value = self.default if values.get(self.key) is None else values[self.key]
        items = [] if value is None else value if isinstance(value, list | tuple) else [value]
        if value is None or value == "":
            return []
        match self.kind:
            case "switch":
                return [] if str(value).lower() in ("false", "0", "no", "off") else ["on"]
            case "tristate":
                return ["on" if value else "off"]
            case "user" | "users":
                ids = [int(item) for item in items if str(item).isdecimal()]
                return [directory.users.get(id, f"#{id}") for id in ids]
            case "room" | "rooms":
                return [str(item) for item in items]
            case "place":
                return [name_of_place(str(value), directory)]
            case "places":  # The line for other places, then the rooms that are ticked.
                rooms = [f"{LOCAL}:{id}" for id in directory.rooms if f"{LOCAL}:{id}" in items]
                others = ", ".join(str(item) for item in items if item not in rooms)
                return [others, *rooms] if others else rooms
            case "ids" | "words":
                return [", ".join(map(str, items))] if items else []
            case "pairs" if isinstance(value, dict):
                lines = (f"{key} {reply}".replace("\n", "\n  ") for key, reply in value.items())
                return ["\n".join(lines)] if value else []
            case "pairs":
                return []
            case "json":
                return [json.dumps(value, indent=2, ensure_ascii=False, default=str)]
        text = f"{value.normalize():f}" if isinstance(value, Decimal) else str(value)
        return [re.sub(r"\r\n?", "\n", text)]

    def read(self, typed: list[str], directory: Directory) -> Any:
        """None means the default. Raises `ValueError`. The model checks the rest."""
        if self.kind == "switch":
            return bool(typed)
        if not typed:
            return None
        match self.kind:
            case "tristate":
                return typed[0] == "on"
            case "user" | "users":
                ids = [_user_id(name.strip(), directory) for name in typed]
                return ids if self.kind == "users" else ids[0]
            case "rooms":
                return [_number(item) for item in typed]
            case "ids":
                return [_number(item) for item in typed[0].replace(",", " ").split()]
            case "words":  # A platform's ids stay text: JavaScript would round them as numbers.
                return typed[0].replace(",", " ").split()
            case "room" | "number":
                return _number(typed[0].strip())
            case "place":
                return _place(typed[0].strip(), directory)
            case "places":
                written = " ".join(typed).replace(",", " ").split()
                ticked = [f"{LOCAL}:{id}" for id in directory.rooms]
                found = (one if one in ticked else _place(one, directory) for one in written)
                return list(dict.fromkeys(found))
            case "json":
                return parse_json(typed[0])
        return typed[0]


def controls_of(model: type[BaseModel], *, local_ids: bool = True) -> Iterator[Control]:
    """`local_ids` says that the ids are those of our users and rooms, and so have names."""
    for key, schema in model.model_json_schema()["properties"].items():
        if key in ("activities", "middleware", "schedules", "fallbacks", "tools"):
            continue
        if key in entry_lists(model):
            continue
        shape = schema.get("anyOf", [schema])[0]
        named = _BY_NAME.get("_".join(key.split("_")[-2:])) if local_ids else None
        if kind_of(key) == "place":
            named = "places" if shape.get("type") == "array" else "place"
        label, hint = wording_of(key, model.model_fields[key])
        kind = named or _kind(shape, optional="anyOf" in schema)
        options = ("on", "off") if kind == "tristate" else tuple(map(str, shape.get("enum", ())))
        yield Control(key, kind, label, hint, schema.get("default"), options)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None


def _kind(shape: dict[str, Any], *, optional: bool) -> str:
    if "enum" in shape:
        return "choice"
    match shape.get("type"):
        case "boolean":
            return "tristate" if optional else "switch"
        case "integer" | "number":
            return "number"
        case "string":
            return "prose" if shape.get("maxLength", 0) > 500 else "text"
        case "array" if shape.get("items", {}).get("type") == "integer":
            return "ids"
        case "array" if shape.get("items", {}).get("pattern"):
            return "words"
    return "json"


def _number(text: str) -> int | float | str:
    if re.fullmatch(r"-?\d{1,20}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d{0,9}\.\d+", text) else text


def name_of_place(written: str, directory: Directory) -> str:
    if found := re.fullmatch(rf"{LOCAL}:(@?)([0-9]+)", written):
        names = directory.users if found[1] else directory.rooms
        return f"{LOCAL}:{found[1]}{names.get(int(found[2]), found[2])}"
    return written


def _place(typed: str, directory: Directory) -> str:
    """A room may be given by its name alone. What is not known is left to the place's own check."""
    name = typed.removeprefix(f"{LOCAL}:")
    if room := directory.room_named(name):
        return f"{LOCAL}:{room}"
    if name.startswith("@") and (user := directory.user_named(name)):
        return f"{LOCAL}:@{user}"
    if (name != typed or ":" not in name) and not name.isdecimal():
        raise ValueError(f"there is no {'user' if name[:1] == '@' else 'room'} named {name!r}")
    return typed


def _user_id(name: str, directory: Directory) -> int:
    if user_id := directory.user_named(name):
        return user_id
    if re.fullmatch(r"#\d{1,9}", name):  # How a deleted user is shown.
        return int(name[1:])
    raise ValueError(f"there is no user named {name!r}")
