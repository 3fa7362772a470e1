"""The steps that the pipeline editor offers, each with a config to start from."""

from collections.abc import Iterator
from typing import Any

import structlog

from botworker.middleware.entries import named_steps, step_class

log = structlog.get_logger()

_BUILT_IN: dict[str, tuple[str, dict[str, Any]]] = {
    "SlashCommandMiddleware": ("Slash commands", {"commands": {"/rules": "Be kind."}}),
    "RegexFilterMiddleware": ("Regex filter", {"pattern": "/spam/iu"}),
    "FilePromptInjectorMiddleware": ("Prompt from a file", {"path": "prompts/notes.md"}),
    "UrlPromptInjectorMiddleware": ("Prompt from a URL", {"url": "https://example.com/news.txt"}),
    "RagPromptInjectorMiddleware": ("Knowledge search", {"db_path": "knowledge.db"}),
}
_EMPTY = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}

TITLES = {name: title for name, (title, _) in _BUILT_IN.items()}


def offered_steps() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each step's title and entry."""
    for name in named_steps():
        try:
            properties = step_class(name).Config.model_json_schema()["properties"]
        except Exception:  # One broken package must not take the editor down.
            log.exception("step_not_offered", name=name)
            continue
        title, example = _BUILT_IN.get(name, (name, {}))
        shape = {
            key: schema.get("default", _EMPTY.get(schema.get("type")))
            for key, schema in properties.items()
            if name not in _BUILT_IN  # Their fields show the defaults.
        }
        yield title, {"class": name, "config": example | shape}
    yield "Custom…", {"class": "", "config": {}}
