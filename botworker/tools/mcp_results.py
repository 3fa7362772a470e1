"""What an MCP server's answer, or the lack of one, says about a call."""

import json
from contextlib import suppress
from typing import Any

import httpx2
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from botworker.tools.tool import OutcomeUnknown, ToolError

# JSON-RPC's codes for a parse error, an invalid request and an internal error, and MCP's for a
# closed connection and a time-out. The SDK reports an answer that it cannot read with the first
# two, and a gateway reports a server that it has lost with the others.
_UNSURE_CODES = (-32700, -32600, -32603, -32000, -32001)
# A proxy may send these, like any 5xx, after it has passed the request on.
_UNSURE_STATUSES = (408, 499)


def failure_of(error: MCPError, said: str, status: int | None) -> ToolError | OutcomeUnknown:
    """A failure is definite only if the request never left, or its receiver turned it down.

    `said` is the error's text without secrets, and `status` that of the HTTP answer, if any.
    """
    if status is None and isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
        return ToolError("The tool was not run: its server cannot be reached.")
    if isinstance(error, ConnectionClosedError):
        return OutcomeUnknown("its server went away")
    if status and (status >= 500 or status in _UNSURE_STATUSES):
        return OutcomeUnknown(f"its server or a proxy answered {status}")
    if status and status >= 300:
        return ToolError(f"The tool was not run: its server answered {status}: {said}")
    if error.code in _UNSURE_CODES:
        return OutcomeUnknown(f"it ended with the error {said[:300]!r}")
    return ToolError(said)


def text_of(result: Any) -> str:
    """The text parts, then the structured content unless it only repeats them."""
    texts = []
    for part in result.content:
        text = getattr(getattr(part, "resource", part), "text", None)
        link = str(part.uri) if part.type == "resource_link" else None
        texts.append(text if text is not None else link or f"[{part.type} content is not shown]")
    if result.structured_content is not None and not _repeats(result.structured_content, texts):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(texts)


def _repeats(structured: Any, texts: list[str]) -> bool:
    if not texts:
        return False
    values = list(map(_parsed, texts))
    said = [*texts, *values, texts, values]
    # Servers wrap a value that is no object in one, under one of these keys.
    is_wrapped = isinstance(structured, dict) and list(structured) in (["result"], ["content"])
    return structured in said or (is_wrapped and next(iter(structured.values())) in said)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
