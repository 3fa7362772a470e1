"""The rooms and users in a bot's settings, by name in place of their ids, and back again."""

import re
from collections.abc import Callable
from typing import Any

from botworker.bots.directory import Directory
from botworker.core import registry
from botworker.core.errors import Invalid
from botworker.core.event import LOCAL

Convert = Callable[[str, Any, str], Any]
"""Is given "room", "user" or "place", the value, and its path."""

_KEY = re.compile(r"(?:.*_)?(?:(room|user)_ids?|(place)s?)")
_PREFIX = f"{LOCAL}:"


def kind_of(key: Any, *, has_local_users: bool = True) -> str | None:
    """What a config's key refers to, going by its name."""
    found = _KEY.fullmatch(str(key))
    kind = found and (found[1] or found[2])
    return None if kind == "user" and not has_local_users else kind


def has_local_users(activity_type: str) -> bool:
    """Otherwise its user ids are a platform's, which are the same on every site."""
    if (activity := registry.installed_activities().get(activity_type)) is None:
        return False
    is_chat = activity_type in registry.chats_by_type()
    return (activity_type if is_chat else activity.listens_to) in ("local_chat", None)


def with_names(bot: dict[str, Any], directory: Directory) -> dict[str, Any]:
    """A room or a user that no longer exists is written as `#ID`."""

    def name(kind: str, value: Any, path: str) -> Any:
        if kind == "place":
            if not (found := re.fullmatch(rf"{_PREFIX}(@?)([0-9]+)", str(value))):
                return value
            return f"{_PREFIX}{found[1]}{name('user' if found[1] else 'room', found[2], path)}"
        names = directory.rooms if kind == "room" else directory.users
        return names.get(int(value), f"#{value}") if str(value).isdecimal() else value

    return _converted(bot, name)


def with_ids(
    bot: dict[str, Any], directory: Directory, saved: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Raises `Invalid` with every name that is unknown. `#ID` passes only if `saved` has it."""
    problems: dict[str, str] = {}
    kept: set[str] = set()
    _converted(with_names(saved or {}, directory), lambda _, value, __: kept.add(str(value)))

    def find(kind: str, name: str, written: str, path: str) -> int | None:
        if found := directory.room_named(name) if kind == "room" else directory.user_named(name):
            return found
        if written in kept and re.fullmatch("#[0-9]+", name):
            return int(name[1:])
        advice = "; write its name, not its id" if name.isdecimal() else ""
        problems[path] = f"there is no {kind} named {name!r}{advice}"
        return None

    def number(kind: str, value: Any, path: str) -> Any:
        if kind != "place":
            return find(kind, str(value), str(value), path)
        if not (written := str(value).strip()).startswith(_PREFIX):
            return value
        name = written.removeprefix(_PREFIX).strip()
        if name.startswith("@") and (directory.user_named(name) or not directory.room_named(name)):
            return f"{_PREFIX}@{find('user', name[1:], written, path)}"
        return f"{_PREFIX}{find('room', name, written, path)}"

    converted = _converted(bot, number)
    if problems:
        raise Invalid(problems)
    return converted


def _converted(bot: dict[str, Any], convert: Convert) -> dict[str, Any]:
    """The bot may be as someone wrote it, so no shape is taken for granted."""
    result = dict(bot)
    if bot.get("staff_place"):
        result["staff_place"] = convert("place", bot["staff_place"], "staff_place")
    if isinstance(activities := bot.get("activities"), dict):
        result["activities"] = dict(activities)
        for kind, row in activities.items():
            if isinstance(row, dict) and isinstance(config := row.get("config_json"), dict):
                path = f"activities.{kind}.config_json"
                config = _in_config(config, path, convert, has_local_users(kind))
                result["activities"][kind] = row | {"config_json": config}
    return result


def _in_config(config: dict[str, Any], at: str, convert: Convert, is_local: bool) -> dict[str, Any]:
    """Its own keys, and those of its entries. A step's config and a hook's `when` are not ours."""

    def one(key: str, value: Any, path: str) -> Any:
        if isinstance(value, list):
            return [
                _in_config(item, f"{path}.{n}", convert, is_local)
                if isinstance(item, dict)
                else one(key, item, f"{path}.{n}")
                for n, item in enumerate(value)
            ]
        kind = kind_of(key, has_local_users=is_local)
        return convert(kind, value, path) if kind and type(value) in (str, int, float) else value

    return {key: one(key, value, f"{at}.{key}") for key, value in config.items()}
