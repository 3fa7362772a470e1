"""What someone means by what they type into a step's controls.

A board's config keeps PHP's meaning, so all of this applies only to a control that was changed.
"""

import re
from collections.abc import Collection
from contextlib import suppress

from botworker.middleware.pcre.matching import MatchFailed, matches
from botworker.middleware.pcre.syntax import BadPattern, works_on_bytes

# Not a path such as /usr/bin, and not the start of a sentence such as "... or ask".
_COMMAND = re.compile(r"[/!][^/]*|[.?]\w+")


def meant_pattern(typed: str, before: object) -> str:
    """With `u`, so that /[äö]/ matches those letters and not half of an é."""
    if typed == before:
        return typed
    with suppress(BadPattern, MatchFailed):  # The step's own check says what is wrong.
        if works_on_bytes(typed):
            matches(meant := f"{typed.rstrip()}u", "")
            return meant
    return typed


def meant_commands(typed: str, before: Collection[str], *, case_sensitive: bool) -> dict[str, str]:
    """A line that starts with no command goes on with the reply before it. Raises `ValueError`."""
    entries: list[tuple[str, list[str]]] = []
    for line in typed.strip().splitlines():
        word, *reply = line.split(maxsplit=1) or [""]
        if line[:1].strip() and (word in before or _COMMAND.fullmatch(word)):
            entries.append((word, reply))
        elif entries:
            entries[-1][1].append(re.sub("^ {1,2}", "", line))
        else:
            raise ValueError(f"start with a command, such as /{word[:30]}")
    fold, seen = str if case_sensitive else str.casefold, set()
    for command, lines in entries:
        if command in ("/", "!"):
            raise ValueError(f"write the command's name right after the {command}")
        if fold(command) in seen:
            raise ValueError(f"{command} is there twice; keep one")
        if not "".join(lines).strip():
            raise ValueError(f"{command} has no reply; write one after it")
        seen.add(fold(command))
    return {command: "\n".join(lines).strip() for command, lines in entries}
