"""What a change to a bot does to people, in sentences, since a diff is easy to skim."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from botworker.bots.labels import activity_label
from botworker.core.money import usd

Named = dict[str, Any]
"""A bot's fields, with rooms and users by name."""

_LISTS = {
    "blocked_user_ids": ("It blocks {}.", "It unblocks {}."),
    "admin_user_ids": ("It makes {} an admin.", "It takes the admin's rights from {}."),
    "moderator_user_ids": ("It makes {} a moderator.", "It takes the moderator's rights from {}."),
}


def consequences(before: Named, after: Named) -> list[str]:
    return list(_of_bot(before, after))


def _of_bot(before: Named, after: Named) -> Iterator[str]:
    if before["is_active"] != after["is_active"]:
        yield f"It {'enables' if after['is_active'] else 'disables'} the bot."
    old, new = (Decimal(str(bot["weekly_budget_usd"])) for bot in (before, after))
    if old != new:
        yield f"It changes the weekly budget from {usd(old)} to {usd(new)}."
    for kind in sorted(before["activities"].keys() | after["activities"].keys()):
        label = activity_label(kind)
        was, will = (bot["activities"].get(kind, {}) for bot in (before, after))
        if bool(was.get("is_enabled")) != bool(will.get("is_enabled")):
            yield f"It turns {'on' if will.get('is_enabled') else 'off'} {label}."
        if will:
            yield from (f"{sentence[:-1]} ({label})." for sentence in _of_activity(was, will))


def _of_activity(before: Named, after: Named) -> Iterator[str]:
    for key, (adds, removes) in _LISTS.items():
        old, new = _listed(before, key), _listed(after, key)
        yield from (adds.format(name) for name in sorted(new - old))
        yield from (removes.format(name) for name in sorted(old - new))
    if (rooms := _listed(after, "allowed_room_ids")) != _listed(before, "allowed_room_ids"):
        where = f"only in {', '.join(sorted(rooms))}" if rooms else "in every room"
        yield f"It lets the bot answer {where}."
    if _config(after).get("open_to_anyone") and not _config(before).get("open_to_anyone"):
        yield "It opens the bot to anyone."


def _config(activity: Named) -> Named:
    return config if isinstance(config := activity.get("config_json"), dict) else {}


def _listed(activity: Named, key: str) -> set[str]:
    return set(map(str, found)) if isinstance(found := _config(activity).get(key), list) else set()
