"""Reading `mcp.json`, in the forms that other MCP clients write."""

import os
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from botworker.core.errors import BotworkerError, Invalid
from botworker.core.stored_config import StoredConfig
from botworker.core.text import redacted
from config.settings import settings

FILE_NAME = "mcp.json"
MAX_FILE_BYTES = 100_000

_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}")


class _Written(StoredConfig):
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str | bool] = Field(default_factory=dict)
    cwd: str = "."
    url: str | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = Field(default_factory=dict)
    type: str = Field("", validation_alias=AliasChoices("type", "transport", "transportType"))
    calls_at_once: int | None = Field(None, ge=1, le=1000, alias="callsAtOnce")
    disabled: bool = False
    enabled: bool = True


@dataclass(frozen=True, repr=False)
class ServerConfig:
    """With its variables filled in, and so with secrets. With a `problem` it cannot be started."""

    name: str
    command: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: Path = Path()
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    is_sse: bool = False
    secrets: tuple[str, ...] = ()
    calls_at_once: int | None = None
    problem: str | None = None

    def scrubbed(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[redacted]")
        return redacted(text)


def configured_servers() -> dict[str, ServerConfig]:
    """Read again whenever the file has changed. Raises `BotworkerError` if it is unreadable."""
    file = settings().root / FILE_NAME
    try:
        facts = file.stat()
        if facts.st_size > MAX_FILE_BYTES:
            raise BotworkerError(f"{FILE_NAME} is larger than {MAX_FILE_BYTES:,} bytes")
        return _read(file, facts.st_mtime_ns, facts.st_size)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BotworkerError(f"{FILE_NAME} cannot be read: {error.strerror}") from None


@lru_cache(maxsize=1)
def _read(file: Path, *_version: int) -> dict[str, ServerConfig]:
    import json5  # Editors allow comments and trailing commas in this file.

    try:
        document: Any = json5.loads(file.read_text(encoding="utf-8-sig").strip() or "{}")
    except UnicodeDecodeError:
        raise BotworkerError(f"{FILE_NAME} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("<string>:", "line ")
        raise BotworkerError(f"{FILE_NAME} is not valid JSON: {cause}") from None
    sections = document.items() if isinstance(document, dict) else ()
    found = [one for key, one in sections if key.lower() in ("mcpservers", "servers")]
    if document and not (found and isinstance(found[0], dict)):
        raise BotworkerError(f'{FILE_NAME} needs the form {{"mcpServers": {{"NAME": {{…}}}}}}')
    return {name: _server(name, one) for name, one in (found[0] if found else {}).items()}


def _server(name: str, stored: Any) -> ServerConfig:
    folders = {"workspaceFolder": str(settings().root), "userHome": str(Path.home())}
    secrets: set[str] = set()

    def filled(text: str, *, is_secret: bool = False) -> str:
        def value(variable: re.Match[str]) -> str:
            found = folders.get(variable[1]) or os.environ.get(variable[1]) or variable[2]
            if found is None:
                raise Invalid({"": f"{variable[1]} is not set; put it into .env and restart"})
            # Masking a path or a short word would garble the tool's results.
            if is_secret and len(found) >= 8 and not found.startswith("/"):
                secrets.add(found)
            return found

        return _VARIABLE.sub(value, text)

    try:
        written = _Written.parse(stored)
        if written.disabled or not written.enabled:
            raise Invalid({"": "it is disabled"})
        if bool(written.command) == bool(written.url):
            raise Invalid({"": "give either `command` or `url`"})
        words = {k: str(v).lower() if isinstance(v, bool) else v for k, v in written.env.items()}
        return ServerConfig(
            name,
            [filled(word) for word in (written.command, *written.args)] if written.command else [],
            {key: filled(value, is_secret=True) for key, value in words.items()},
            settings().root / Path(filled(written.cwd)).expanduser(),
            filled(written.url or "", is_secret=True),
            {key: filled(value, is_secret=True) for key, value in written.headers.items()},
            written.type.lower() == "sse",
            tuple(sorted(secrets, key=len, reverse=True)),
            written.calls_at_once,
        )
    except Invalid as error:
        return ServerConfig(name, problem=f"in {FILE_NAME}: {error}")
