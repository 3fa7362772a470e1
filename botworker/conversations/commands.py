"""The `/chat` commands: reading one from a message, and carrying out those that need no model."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from botworker.conversations import threads
from botworker.conversations.wording import wording
from botworker.core.chat import Thread
from botworker.core.language import N_, tr
from botworker.core.mentions import without_leading_mentions
from botworker.core.turn import Ending, Outcome

MAX_NOTES = 20
MAX_NOTE_CHARS = 500
RECAP_MESSAGES = 6
RECAP_CHARS = 200

HELP = N_("""\
- `/chat checkin`: I ask how you're doing.
- `/chat recap`: show my notes and our last messages.
- `/chat remember TEXT`: save a note.
- `/chat forget`: erase my notes and turn memory off.
- `/chat mode NAME`: change my tone ({modes}).
- `/chat help`: show this list.
- `new chat`: start again, with no history, mode or notes.""")

# Translators: Whole messages that erase a conversation, with commas between them. Give as many as
# you like, but none that could be an everyday answer. The help names the first.
CLEARING = N_("new chat, clear, reset, start over, clear conversation, forget all")
_LONGEST_PHRASE = 200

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
    if len(words) <= _LONGEST_PHRASE and _plain(words) in _phrases(f"{CLEARING},{tr(CLEARING)}"):
        return Command("clear")
    if command := _COMMAND.fullmatch(words):
        return Command((command[1] or "help").lower(), command[2] or "")
    return Command("send", message)


@lru_cache(maxsize=64)
def _phrases(listed: str) -> frozenset[str]:
    return frozenset(filter(None, map(_plain, re.split("[,，、]", listed))))


def _plain(phrase: str) -> str:
    """As it may be typed in a hurry: in any case, and with or without accents and an end mark."""
    letters = unicodedata.normalize("NFKD", phrase.casefold())
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(bare.split()).lstrip("¡").rstrip(" .!?。")


def with_mode(thread: Thread, default: str) -> Thread:
    """With the mode that applies. The operator may have removed one since it was chosen."""
    known = (mode for mode in (thread.mode, default) if mode in wording().modes)
    return replace(thread, mode=next(known, None))


def perform(thread: Thread, command: Command) -> Ending:
    if action := _ACTIONS.get(command.action):
        return action(thread, command.text)
    reply = tr("I don't know that action. These are the ones I have:") + f"\n{_help_text()}"
    return Ending(Outcome.REFUSED, "unknown /chat action", reply)


def remember(thread: Thread, text: str) -> Ending:
    note = " ".join(text.split())
    if len(note) > MAX_NOTE_CHARS:
        reply = tr(
            "I didn't save that: a note can have at most {most} characters.", most=MAX_NOTE_CHARS
        )
        return Ending(Outcome.REFUSED, "the note is too long", reply)
    new = [note] if note and note not in thread.notes else []
    if new and len(thread.notes) >= MAX_NOTES:
        reply = tr(
            "I didn't save that: I can keep {most} notes. `/chat forget` erases them.",
            most=MAX_NOTES,
        )
        return Ending(Outcome.REFUSED, "the thread has no room for another note", reply)
    reply = (
        tr("I'll remember that.")
        if note
        else tr("Memory is on. Save a note with `/chat remember TEXT`.")
    )
    return Ending(Outcome.REPLIED, "remember", reply).writing(
        lambda db: threads.remember(db, thread, new)
    )


def _clear(thread: Thread, _text: str) -> Ending:
    reply = tr("Started a new conversation.")
    reply += "" if thread.memory_enabled else " " + tr("Memory stays off.")
    # An earlier message that is still waiting would otherwise end up in the new thread.
    cleared = Ending(
        Outcome.REPLIED, "the thread was cleared", reply, gives_up_earlier="a new chat"
    )
    return cleared.writing(lambda db: threads.clear(db, thread))


def _forget(thread: Thread, _text: str) -> Ending:
    reply = tr(
        "I've erased my notes, and memory is off until you use `/chat remember`. "
        "I still see our latest messages; say `new chat` to clear those too."
    )
    return Ending(Outcome.REPLIED, "forget", reply).writing(lambda db: threads.forget(db, thread))


def _mode(thread: Thread, text: str) -> Ending:
    mode, modes = text.strip().lower(), wording().modes
    choices = tr(
        "{state}. You can choose {modes}.", state=_mode_sentence(thread), modes=", ".join(modes)
    )
    if not mode:
        return Ending(Outcome.REPLIED, "mode", choices)
    if mode not in modes:
        return Ending(
            Outcome.REFUSED, "unknown mode", tr("I don't know that mode.") + f" {choices}"
        )
    reply = tr("The mode is now {mode}.", mode=mode)
    return Ending(Outcome.REPLIED, "mode", reply).writing(
        lambda db: threads.set_mode(db, thread, mode)
    )


def _recap(thread: Thread, _text: str) -> Ending:
    speakers = {"user": tr("You"), "assistant": tr("Me")}
    recent = [
        f"{speakers[message['role']]}: {_shortened(message['content'])}"
        for message in thread.history[-RECAP_MESSAGES:]
    ]
    on, off = N_("{state}, and memory is on."), N_("{state}, and memory is off.")
    parts = [tr(on if thread.memory_enabled else off, state=_mode_sentence(thread))]
    for title, lines in ((tr("Notes:"), thread.notes), (tr("Latest messages:"), recent)):
        parts.append(title + ("".join(f"\n- {line}" for line in lines) or " " + tr("none.")))
    return Ending(Outcome.REPLIED, "recap", "\n\n".join(parts))


def _mode_sentence(thread: Thread) -> str:
    return tr("The mode is {mode}", mode=thread.mode) if thread.mode else tr("No mode is set")


def _help(_thread: Thread, _text: str) -> Ending:
    return Ending(Outcome.REPLIED, "help", _help_text())


def _help_text() -> str:
    return tr(HELP, modes=", ".join(wording().modes))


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
