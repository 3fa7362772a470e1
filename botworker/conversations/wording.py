"""The wording of modes and guardrails: ours, overlaid with the operator's."""

from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import structlog
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from botworker.bots.files import parse_documents, read_text
from botworker.core.errors import BotworkerError, Invalid
from config.settings import settings

log = structlog.get_logger()

COMPANION_MODE = "supportive"
NO_MODE = "none"
FILE = "conversation.yaml"

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
ModeName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^\w+$")]


class Wording(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    modes: dict[ModeName, Text]
    checkin: Text
    boundaries: Text
    crisis_guidance: Text
    weak_signal: Text
    crisis_reply: Text
    resources: Text


def wording() -> Wording:
    """Never fails, since a person in crisis must not depend on a file's syntax."""
    try:
        return _usable(_operators_file(), _operators_file().stat().st_mtime_ns)
    except OSError:
        return _usable(None, 0)


def check_wording() -> None:
    if _operators_file().exists():
        _load(_operators_file())


def _operators_file() -> Path:
    return settings().root / "config" / FILE


@lru_cache(maxsize=4)
def _usable(file: Path | None, _changed_at: int) -> Wording:
    try:
        return _load(file)
    except BotworkerError as error:
        log.error("wording_ignored", cause=str(error))
        return _load(None)


def _load(file: Path | None) -> Wording:
    ours, theirs = _read(Path(str(files("config"))) / FILE), _read(file) if file else {}
    if isinstance(modes := theirs.get("modes") or {}, dict):
        theirs["modes"] = ours["modes"] | modes
    try:
        return Wording.model_validate(ours | theirs)
    except ValidationError as error:
        raise BotworkerError(f"{file}: {Invalid.of(error)}") from None


def _read(file: Path) -> dict[str, Any]:
    document, *more = parse_documents(read_text(file), str(file)) or [{}]
    if more or not isinstance(document, dict):
        raise BotworkerError(f"{file} must be one mapping, with keys such as `modes`.")
    return document
