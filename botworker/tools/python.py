"""Loading and running the tools that are written in Python."""

import json
from functools import cache, partial
from inspect import isabstract
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from botworker.core import registry
from botworker.core.bot import APPROVALS
from botworker.core.errors import BotworkerError, Invalid
from botworker.tools.call_queue import Capacity
from botworker.tools.entry import Run, ToolEntry
from botworker.tools.tool import Tool, ToolContext, ToolError

CALLS_AT_ONCE = 16


def python_source(name: str) -> str | None:
    """The Python tool or group that a name belongs to. An import path has a colon."""
    if ":" in name:
        return name
    first = name.partition(".")[0].lower()
    return next((known for known in registry.tool_paths() if known.lower() == first), None)


def python_entries(source: str) -> list[ToolEntry]:
    return [entry_for(id, tool(), source) for id, tool in _classes(source).items()]


def entry_for(id: str, tool: Tool, source: str) -> ToolEntry:
    return ToolEntry(
        id,
        source,
        tool.description,
        _parameters(tool.Arguments),
        partial(_prepare, tool),
        Capacity(id, CALLS_AT_ONCE),
        tool.repeatable,
        tool.admins_only,
        tool.dms_only,
        tool.is_offered,
        tool.guidance,
        tool.approval,
    )


@cache
def _classes(source: str) -> dict[str, type[Tool]]:
    """A path leads to one class, or to a dict of them that forms a group."""
    path = registry.tool_paths().get(source, source)
    if "__main__" in path:
        raise BotworkerError(f"{source} is a program, not a tool")
    try:
        found = resolve_name(path)
    except Exception as error:
        raise BotworkerError(f"{source} cannot be imported: {error}") from None
    is_group = isinstance(found, dict)
    classes = (
        {f"{source}.{key}": one for key, one in found.items()} if is_group else {source: found}
    )
    for id, tool in classes.items():
        is_tool = isinstance(tool, type) and issubclass(tool, Tool) and not isabstract(tool)
        if not (is_tool and getattr(tool, "description", None)):
            raise BotworkerError(f"{id} is not a botworker.Tool with a `description` and a `run`")
        if tool.approval not in APPROVALS:
            raise BotworkerError(f"the `approval` of {id} must be one of {', '.join(APPROVALS)}")
    return classes


@cache
def _parameters(arguments: type[BaseModel]) -> dict[str, Any]:
    return arguments.model_json_schema()


def _prepare(tool: Tool, written: dict[str, Any]) -> Run:
    try:
        arguments = tool.Arguments.model_validate_json(json.dumps(written))
    except ValidationError as error:
        raise ToolError(f"Bad arguments: {Invalid.of(error)}") from None

    def run(context: ToolContext) -> str:
        result = tool.run(arguments, context)
        return result if isinstance(result, str) else to_json(result, fallback=str).decode()

    return run
