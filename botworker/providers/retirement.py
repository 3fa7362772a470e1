"""When a model will be switched off, as its maker's installed SDK announces it."""

import re
from datetime import UTC, date, datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# OpenAI lists them in a docstring, and Anthropic in a dictionary.
_OPENAI = re.compile(r'- ((?:"[^"]+",? ?)+): Announced shutdown date: (\d{4}-\d\d-\d\d)')
_ANTHROPIC = re.compile(r'"([^"]+)": "(\w+ \d+)[a-z]*, (\d{4})"')


def end_of(model: str) -> date | None:
    """`model` may have its maker in front, as on OpenRouter."""
    return _announced().get(model.removeprefix("openai/").removeprefix("anthropic/"))


@cache
def _announced() -> dict[str, date]:
    ends = {
        name: date.fromisoformat(day)
        for names, day in _OPENAI.findall(_source("openai", "types/shared/chat_model.py"))
        for name in re.findall(r'"([^"]+)"', names)
    }
    for name, day, year in _ANTHROPIC.findall(_source("anthropic", "_data/deprecated_models.py")):
        ends[name] = datetime.strptime(f"{day} {year}", "%B %d %Y").replace(tzinfo=UTC).date()
    return ends


def _source(package: str, path: str) -> str:
    """Read as text, since importing an SDK takes a second. Empty if the file has moved."""
    spec = find_spec(package)
    file = Path(spec.origin).parent / path if spec and spec.origin else None
    return " ".join(file.read_text(encoding="utf-8").split()) if file and file.exists() else ""
