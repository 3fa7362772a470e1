"""What a user asks of a thread."""

import re
from dataclasses import dataclass

from botworker.bots.mentions import without_leading_mentions

_CLEAR = re.compile(
    r"(?:new\s+chat|clear|reset|start\s+over|clear\s+conversation|forget\s+all)[\s.!?…。！？]*",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"/chat(?:\s+(\S+)\s*(.*))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Request:
    action: str
    text: str = ""
    mode: str = ""
    """A mode to set along with the action."""


def parse_request(message: str, bot_name: str) -> Request:
    """Only a whole message clears: "clear skies today" is an ordinary one."""
    words = without_leading_mentions(message, bot_name).strip()
    if _CLEAR.fullmatch(words):
        return Request("clear")
    if command := _COMMAND.fullmatch(words):
        return Request((command[1] or "help").lower(), command[2] or "")
    return Request("send", message)
