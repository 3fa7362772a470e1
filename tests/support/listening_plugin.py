"""An activity that repeats what it overhears, and commands that say how they were given."""

import shutil
from pathlib import Path

from botworker import Activity, Addressee, Ending, Interest, Kind, Outcome, Place
from botworker.activities import overheard
from botworker.core.errors import BotworkerError
from botworker.staff import commands


class Ears(Activity):
    type, label = "ears", "Ears"

    def __init__(self):
        commands.HANDLERS.update(dict.fromkeys(("pick", "tell", "mark", "like"), "ears:describe"))
        commands.ON_REPLY["pick"] = "tell"
        commands.ON_REACTION["🏆"] = "mark"
        commands.ON_REACTION_TO_BOT["🔥"] = "like"

    def wants(self, config):
        return [Interest(Place.parse(one), set(Kind)) for one in config["places"]]

    def route(self, event, roster):
        if "chatter" not in event.text and not event.addresses_bot:
            yield Addressee(event.bot_id, "ears")

    def handle(self, turn, respond):
        event = overheard.event_of(turn)
        if turn.text == "recap":
            said = ", ".join(one.text for one in overheard.around(turn, before=10))
            return Ending(Outcome.REPLIED, "recap", said)
        return Ending(Outcome.SILENT, f"{event.kind} {turn.text or event.emoji or ''}".strip())


def describe(db, command):
    if command.text == "refuse":
        raise BotworkerError("Not for you.")
    how = "removal" if command.is_removal else command.how
    return f"{command.name} {command.subject} {how} {command.person.role} {command.text}".strip()


def install(folder):
    """Returns the environment in which a process finds it."""
    info = folder / "plugins" / "ears-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: ears\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[botworker.activities]\nears = ears:Ears\n")
    shutil.copy(Path(__file__), info.parent / "ears.py")
    return {"PYTHONPATH": str(info.parent)}
