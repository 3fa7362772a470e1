"""Idle SDK clients. A thread borrows one per attempt, which is faster than sharing one."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

from botworker.providers.connection import Connection
from botworker.providers.selection import Model, default_provider, protocol_of
from config.models import ModelSettings

# Named, not imported: each SDK takes a second and 40 MiB or more, and most sites use only one.
_PROTOCOLS = {
    "openai": "botworker.providers.openai_chat:OpenAIChat",
    "responses": "botworker.providers.openai_responses:OpenAIResponses",
    "anthropic": "botworker.providers.anthropic_messages:AnthropicMessages",
    "ollama": "botworker.providers.ollama_chat:OllamaChat",
}

_idle: dict[tuple[str, str, str], list[Connection]] = defaultdict(list)
_creating = threading.Lock()


def warm_up(settings: ModelSettings) -> None:
    """Import the site's SDK now, so that the first turn does not wait for it."""
    if provider := default_provider(settings):
        resolve_name(_PROTOCOLS[protocol_of(provider, settings)])


@contextmanager
def borrowed(model: Model) -> Iterator[Connection]:
    idle = _idle[model.protocol, model.base_url, model.api_key]
    try:
        connection = idle.pop()  # The last one used is the likeliest to be still connected.
    except IndexError:
        with _creating:
            connection = resolve_name(_PROTOCOLS[model.protocol])(model)
    try:
        yield connection
    finally:
        idle.append(connection)
