"""One thing that is wrong. No message holds a member's words, a key, or a provider's text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    key: str
    """The same for as long as it is the same incident."""
    message: str
    grace_seconds: float = 0
