"""One tool, in the same shape whether Python code or an MCP server runs it."""

import hashlib
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from botworker.core.bot import Approval
from botworker.core.message import ToolSchema
from botworker.tools.call_queue import Capacity
from botworker.tools.tool import ToolContext

Run = Callable[[ToolContext], str]
"""Raises `ToolError` or `OutcomeUnknown`."""

MAX_DESCRIPTION_CHARS = 2000


@dataclass(frozen=True)
class ToolEntry:
    id: str
    """As a bot names it, such as `git.git_log`."""
    source: str
    """The server or the Python tool that it comes from."""
    description: str
    parameters: dict[str, Any]
    prepare: Callable[[dict[str, Any]], Run]
    """Checks the arguments, and raises `ToolError` if they are wrong. It runs nothing."""
    capacity: Capacity
    repeatable: bool = False
    admins_only: bool = False
    dms_only: bool = False
    is_offered: Callable[[ToolContext], bool] = lambda _: True
    guidance: Callable[[ToolContext], str] = lambda _: ""
    approval: Approval = "none"

    @property
    def label(self) -> str:
        """Without the module, for a tool that is named by its import path."""
        return self.id.rpartition(":")[2]

    @property
    def summary(self) -> str:
        return textwrap.shorten(self.description, 160, placeholder="…")

    def schema(self, taken: Callable[[str], bool]) -> ToolSchema:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", self.label.replace(".", "__"))
        if len(name) > 64 or taken(name):
            name = f"{name[:55]}_{hashlib.sha256(self.id.encode()).hexdigest()[:8]}"
        parameters: dict[str, Any] = {"properties": {}} | self.parameters | {"type": "object"}
        return ToolSchema(name, self.description[:MAX_DESCRIPTION_CHARS], parameters)
