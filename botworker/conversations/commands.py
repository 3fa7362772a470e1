"""The `/chat` commands: reading one from a message, and carrying out those that need no model."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from botworker.conversations import threads
from botworker.conversations.wording import wording
from botworker.core.chat import Thread
from botworker.core.mentions import without_leading_mentions
from botworker.core.turn import Ending, Outcome

MAX_NOTES = 20
MAX_NOTE_CHARS = 500
RECAP_MESSAGES = 6
RECAP_CHARS = 200

HELP = """\
- `/chat checkin`: I ask how you're doing.
- `/chat recap`: show my notes and our last messages.
- `/chat remember TEXT`: save a note.
- `/chat forget`: erase my notes and turn memory off.
- `/chat mode NAME`: change my tone ({modes}).
- `/chat help`: show this list.
- `new chat`: start again, with no history, mode or notes."""

_CLEAR = re.compile(
    r"(?:new\s+chat|clear|reset|start\s+over|clear\s+conversation|forget\s+all)[\s.!?…。！？]*",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"/chat(?:\s+(\S+)\s*(.*))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Command:
    """What a member asks for. An ordinary message is the action `send`."""

    action: str
    text: str = ""
    mode: str = ""
    """A mode to set along with the action."""


def parse_command(message: str, bot_name: str) -> Command:
    """Only a whole message clears: "clear skies today" is an ordinary one."""
    words = without_leading_mentions(message, bot_name).strip()
    if _CLEAR.fullmatch(words):
        return Command("clear")
    if command := _COMMAND.fullmatch(words):
        return Command((command[1] or "help").lower(), command[2] or "")
    return Command("send", message)


def with_mode(thread: Thread, default: str) -> Thread:
    """With the mode that applies. The operator may have removed one since it was chosen."""
    known = (mode for mode in (thread.mode, default) if mode in wording().modes)
    return replace(thread, mode=next(known, None))


def perform(thread: Thread, command: Command) -> Ending:
    if action := _ACTIONS.get(command.action):
        return action(thread, command.text)
    reply = f"I don't know that action. These are the ones I have:\n{_help_text()}"
    return Ending(Outcome.REFUSED, "unknown /chat action", reply)


def remember(thread: Thread, text: str) -> Ending:
    note = " ".join(text.split())
    if len(note) > MAX_NOTE_CHARS:
        reply = f"I didn't save that: a note can have at most {MAX_NOTE_CHARS} characters."
        return Ending(Outcome.REFUSED, "the note is too long", reply)
    new = [note] if note and note not in thread.notes else []
    if new and len(thread.notes) >= MAX_NOTES:
        reply = f"I didn't save that: I can keep {MAX_NOTES} notes. `/chat forget` erases them."
        return Ending(Outcome.REFUSED, "the thread has no room for another note", reply)
    reply = (
        "I'll remember that." if note else "Memory is on. Save a note with `/chat remember TEXT`."
    )
    return Ending(Outcome.REPLIED, "remember", reply).writing(
        lambda db: threads.remember(db, thread, new)
    )


def _clear(thread: Thread, _text: str) -> Ending:
    reply = "Started a new conversation." + ("" if thread.memory_enabled else " Memory stays off.")
    # An earlier message that is still waiting would otherwise end up in the new thread.
    cleared = Ending(
        Outcome.REPLIED, "the thread was cleared", reply, gives_up_earlier="a new chat"
    )
    return cleared.writing(lambda db: threads.clear(db, thread))


def _forget(thread: Thread, _text: str) -> Ending:
    reply = (
        "I've erased my notes, and memory is off until you use `/chat remember`. "
        "I still see our latest messages; say `new chat` to clear those too."
    )
    return Ending(Outcome.REPLIED, "forget", reply).writing(lambda db: threads.forget(db, thread))


def _mode(thread: Thread, text: str) -> Ending:
    mode, modes = text.strip().lower(), wording().modes
    choices = f"{_mode_sentence(thread)}. You can choose {', '.join(modes)}."
    if not mode:
        return Ending(Outcome.REPLIED, "mode", choices)
    if mode not in modes:
        return Ending(Outcome.REFUSED, "unknown mode", f"I don't know that mode. {choices}")
    reply = f"The mode is now {mode}."
    return Ending(Outcome.REPLIED, "mode", reply).writing(
        lambda db: threads.set_mode(db, thread, mode)
    )


def _recap(thread: Thread, _text: str) -> Ending:
    speakers = {"user": "You", "assistant": "Me"}
    recent = [
        f"{speakers[message['role']]}: {_shortened(message['content'])}"
        for message in thread.history[-RECAP_MESSAGES:]
    ]
    parts = [f"{_mode_sentence(thread)}, and memory is {'on' if thread.memory_enabled else 'off'}."]
    for title, lines in (("Notes", thread.notes), ("Latest messages", recent)):
        parts.append(f"{title}:" + ("".join(f"\n- {line}" for line in lines) or " none."))
    return Ending(Outcome.REPLIED, "recap", "\n\n".join(parts))


def _mode_sentence(thread: Thread) -> str:
    return f"The mode is {thread.mode}" if thread.mode else "No mode is set"


def _help(_thread: Thread, _text: str) -> Ending:
    return Ending(Outcome.REPLIED, "help", _help_text())


def _help_text() -> str:
    return HELP.format(modes=", ".join(wording().modes))


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= RECAP_CHARS else line[: RECAP_CHARS - 1] + "…"


_ACTIONS: dict[str, Callable[[Thread, str], Ending]] = {
    "clear": _clear,
    "forget": _forget,
    "help": _help,
    "mode": _mode,
    "recap": _recap,
    "remember": remember,
    "send": _help,  # With text to send, it is the model's.
}
NAMES = {*_ACTIONS, "checkin"}
