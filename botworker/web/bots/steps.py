"""The steps that the pipeline editor offers, each with a config to start from."""

from collections.abc import Iterator
from typing import Any

import structlog

from botworker.bots.labels import STEP_TITLES
from botworker.middleware.entries import named_steps, step_class

log = structlog.get_logger()

_BUILT_IN: dict[str, dict[str, Any]] = {
    "SlashCommandMiddleware": {"commands": {"/rules": "Be kind."}},
    "RegexFilterMiddleware": {"pattern": "/spam/iu"},
    "FilePromptInjectorMiddleware": {"path": "prompts/notes.md"},
    "UrlPromptInjectorMiddleware": {"url": "https://example.com/news.txt"},
    "RagPromptInjectorMiddleware": {"db_path": "knowledge.db"},
}
_EMPTY = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


def offered_steps() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each step's title and entry."""
    for name in named_steps():
        try:
            properties = step_class(name).Config.model_json_schema()["properties"]
        except Exception:  # One broken package must not take the editor down.
            log.exception("step_not_offered", name=name)
            continue
        title, example = STEP_TITLES.get(name, name), _BUILT_IN.get(name, {})
        shape = {
            key: schema.get("default", _EMPTY.get(schema.get("type")))
            for key, schema in properties.items()
            if name not in _BUILT_IN  # Their fields show the defaults.
        }
        yield title, {"class": name, "config": example | shape}
    yield "Custom…", {"class": "", "config": {}}
