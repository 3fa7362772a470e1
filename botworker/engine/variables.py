"""The variables in a bot's system prompt, such as `{{date}}`. Other braces stay as they are."""

import re
from datetime import UTC, datetime

from botworker.core.text import as_name
from botworker.core.turn import Turn

_VARIABLE = re.compile(r"\{\{ ?(date|time|user|bot|place) ?\}\}")


def filled_in(prompt: str, turn: Turn) -> str:
    """In one pass, so that a name which looks like a variable stays as it is."""

    def value(variable: re.Match[str]) -> str:
        match variable[1]:
            case "date":
                return f"{datetime.now(UTC):%A, %Y-%m-%d}"
            case "time":
                return f"{datetime.now(UTC):%H:%M} UTC"
            case "user":
                return as_name(turn.incoming.username) if turn.incoming.username else "everyone"
            case "bot":
                return turn.bot.name
        return turn.place.description if turn.place else "this chat"

    return _VARIABLE.sub(value, prompt)


def stable_start(prompt: str) -> int | None:
    """How many characters come before the first variable that changes from turn to turn."""
    changing = (found for found in _VARIABLE.finditer(prompt) if found[1] not in ("bot", "date"))
    return next((found.start() for found in changing), None)
