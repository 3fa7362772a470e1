"""`${NAME}` in a file's values. `$${NAME}` is the text itself, and any other `$` is ordinary."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from botworker.core.errors import Invalid

NAME = "[A-Z_][A-Z0-9_]*"
Path = tuple[str | int, ...]

_WRITTEN = re.compile(rf"(?<!\$)(\$+)\{{({NAME})\}}")
_SWITCHES = {"true": True, "false": False}


def mapped(value: Any, change: Callable[[Any, Path], Any], path: Path = ()) -> Any:
    """With `change` applied to every value that is no mapping and no list."""
    if isinstance(value, dict):
        return {key: mapped(item, change, (*path, str(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [mapped(item, change, (*path, n)) for n, item in enumerate(value)]
    return change(value, path)


def leaves(document: Any) -> dict[Path, Any]:
    found: dict[Path, Any] = {}
    mapped(document, lambda value, path: found.setdefault(path, value))
    return found


def names_in(written: Any) -> Iterator[str]:
    if isinstance(written, str):
        yield from (found[2] for found in _WRITTEN.finditer(written) if len(found[1]) % 2)


def expanded(document: Any, values: Mapping[str, Any]) -> Any:
    """Raises `Invalid` with every variable that is not set."""
    missing = {
        ".".join(map(str, path)): f"set the variable {name}, or write $${{{name}}} for that text"
        for path, written in leaves(document).items()
        for name in names_in(written)
        if name not in values
    }
    if missing:
        raise Invalid(missing)
    return mapped(document, lambda written, _: _expanded(written, values))


def _expanded(written: Any, values: Mapping[str, Any]) -> Any:
    def fill(found: re.Match[str]) -> str:
        pairs, is_variable = divmod(len(found[1]), 2)
        return "$" * pairs + (str(values[found[2]]) if is_variable else f"{{{found[2]}}}")

    if not isinstance(written, str):
        return written
    if whole := re.fullmatch(rf"\$\{{({NAME})\}}", written):
        return _SWITCHES.get(str(values[whole[1]]).lower(), values[whole[1]])
    return _WRITTEN.sub(fill, written)


def as_template(text: str, names: Mapping[str, str]) -> str:
    """The text as a file writes it. `names` has the variable for each part that is to be one."""
    parts = sorted(filter(None, names), key=len, reverse=True)
    pieces = re.split(f"({'|'.join(map(re.escape, parts))})", text) if parts else [text]
    written = ""
    for literal, part in zip(pieces[::2], [*pieces[1::2], None], strict=True):
        written += _WRITTEN.sub(lambda found: found[1] + found[0], literal)
        if part is not None:
            dollars = len(literal) - len(literal.rstrip("$"))
            written += "$" * dollars + f"${{{names[part]}}}"
    return written


def stands_for(written: Any, value: Any, values: Mapping[str, Any]) -> bool:
    """A variable holds text, also where the site stores a number."""
    if not all(name in values for name in names_in(written)):
        return False
    meant = _expanded(written, values)
    if type(value) in (int, float, Decimal) and type(meant) is not bool:
        with suppress(InvalidOperation):
            return Decimal(str(meant)) == Decimal(str(value))
    return type(meant) is type(value) and bool(meant == value)
