"""What a stream has sent of an answer. A preview can be replaced, but a stream can only grow."""

from typing import Any

from fastapi.concurrency import run_in_threadpool

from botworker.platforms.direct.exchanges import result_of


class StartedAnew(Exception):
    """The call whose text was sent has failed, and the next one words its answer differently."""


class SentText:
    def __init__(self, turn_id: int) -> None:
        self._turn_id = turn_id
        self._text = ""
        """Only that of the latest call."""
        self._failures_seen = self._failures_before = self._answers_before = 0

    def saw(self, result: Any) -> None:
        self._failures_seen = result.failed_calls

    async def rest_of(self, text: str, *, is_whole: bool = False) -> str:
        """What to send, now that the answer reads `text`. Raises `StartedAnew`."""
        sent = self._text
        if not text or (sent.startswith(text) and not is_whole):
            return ""
        self._text = text
        if sent and text.startswith(sent):
            return text.removeprefix(sent)
        if is_whole and not sent:
            return text
        if is_whole and sent in text:  # A notice was put in front of it, and now has to follow.
            notice, _, rest = text.partition(sent)
            if notice.endswith("\n\n"):
                return f"{rest}\n\n{notice.strip()}"
        if (now := await run_in_threadpool(result_of, self._turn_id)) is None:
            return ""
        # Each answered call but the last asked for tools, and its text only led up to them.
        used_tools = now.answered_calls - is_whole > self._answers_before
        if sent and now.failed_calls > self._failures_before and not used_tools:
            raise StartedAnew
        self._failures_before = now.failed_calls if sent else self._failures_seen
        self._answers_before = now.answered_calls
        if sent and is_whole and not used_tools and sent.startswith(text):
            return ""
        return f"\n\n{text}" if sent else text
