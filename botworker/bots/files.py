"""Bots as YAML or JSON files."""

import io
import json
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from botworker.core.errors import BotworkerError

MAX_FILE_BYTES = 1_000_000
MAX_KEYS = 500_000


class _CountingConstructor(SafeConstructor):
    """Merge keys that merge one another can make billions of keys of a few lines."""

    keys = 0

    def flatten_mapping(self, node: Any) -> None:
        super().flatten_mapping(node)
        self.keys += len(node.value)
        if self.keys > MAX_KEYS:
            raise ValueError(f"its merge keys (<<) expand to more than {MAX_KEYS:,} keys")


# A schedule's `at` is text in JSON, also when YAML would take it for a date.
_CountingConstructor.add_constructor(
    "tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str
)


def read_text(file: Path, limit: int = MAX_FILE_BYTES) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(limit + 1)
        if len(content) > limit:
            raise BotworkerError(f"{file} is larger than {limit:,} bytes.")
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise BotworkerError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise BotworkerError(f"Cannot read {file}: {error.strerror}.") from None


def read_bots(file: Path) -> list[Any]:
    """The bots in a file: one, a list, or several YAML documents."""
    documents = parse_documents(read_text(file), str(file), is_json=file.suffix.lower() == ".json")
    bots = [bot for item in documents for bot in (item if isinstance(item, list) else [item])]
    if not bots:
        raise BotworkerError(f"{file} describes no bot.")
    for bot in bots:
        _migrate(bot)
    return bots


def _migrate(bot: Any) -> None:
    """Releases have written files in which a schedule's place is a `discord_channel_id`."""
    match bot:
        case {"activities": {"scheduled_post": {"config_json": {"schedules": list(entries)}}}}:
            for entry in entries:
                if isinstance(entry, dict) and (channel := entry.pop("discord_channel_id", None)):
                    entry["place"] = f"discord:{channel}"


def parse_documents(source: str, origin: str, *, is_json: bool = False) -> list[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.max_depth = _CountingConstructor, 50
    try:
        if is_json:
            return [json.loads(source)]
        return [document for document in yaml.load_all(source) if document is not None]
    except json.JSONDecodeError as error:
        raise BotworkerError(f"{origin}, line {error.lineno}: {error.msg}.") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise BotworkerError(f"{origin}, line {line}: {error.problem}.") from None
    except RecursionError:
        raise BotworkerError(f"{origin} is nested too deeply.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise BotworkerError(f"{origin}: {error}") from None


def as_yaml(bots: Iterable[dict[str, Any]]) -> str:
    yaml = YAML()
    yaml.width = 10_000
    output = io.StringIO()
    yaml.dump_all([readable(bot) for bot in bots], output)
    return output.getvalue()


def readable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: readable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [readable(item) for item in value]
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, str) and not value.replace("\n", "").isprintable():
        return DoubleQuotedScalarString(value)  # The only style that escapes such characters.
    is_prose = isinstance(value, str) and "\n" in value and not value[0].isspace()
    return LiteralScalarString(value) if is_prose else value
