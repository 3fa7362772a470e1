"""The choices that bots have posted, so that a button, a reaction or a reply can be understood."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import Connection, text

from botworker.core.event import Choice, Place
from botworker.core.language import N_, tr
from botworker.core.turn import Turn

TYPE_TO_CHOOSE = N_("{label}: type `{command}`")
REACT_TO_CHOOSE = N_("{label}: react with {emoji} or type `{command}`")

_RECORD = text("""
    INSERT INTO botworker.offers (turn_id, bot_id, place, choices)
    VALUES (:turn_id, :bot_id, :place, CAST(:choices AS jsonb)) ON CONFLICT DO NOTHING
""")
_REMOVE_LATER = text("""
    UPDATE botworker.offers SET is_to_be_removed = botworker.is_on_offer(choices) IS NOT NULL
    WHERE turn_id = :turn_id
""")
_OF_TURN = text("SELECT choices FROM botworker.offers WHERE turn_id = :turn_id")
_OFFERED_BY = text("""
    SELECT DISTINCT bot_id FROM botworker.offers
    WHERE place = :place AND choices @> CAST(:choice AS jsonb)
""")


def record(db: Connection, turn: Turn, place: Place, choices: Sequence[Choice]) -> None:
    values = {"turn_id": turn.id, "bot_id": turn.bot.id, "place": str(place)}
    db.execute(_RECORD, values | {"choices": json.dumps(list(map(asdict, choices)))})


def remove_when_settled(db: Connection, turn_id: int) -> None:
    """Have a gateway take the post's buttons away, if they are of a kind that closes."""
    db.execute(_REMOVE_LATER, {"turn_id": turn_id})


def choices_of(db: Connection, turn_id: int | None) -> list[Choice]:
    stored = db.scalar(_OF_TURN, {"turn_id": turn_id}) if turn_id else None
    return [Choice(**one) for one in stored or ()]


def offered_by(db: Connection, place: Place, command: str, subject: int) -> list[int]:
    """The bots that have posted that choice there."""
    choice = json.dumps([{"command": command, "subject": subject}])
    return list(db.scalars(_OFFERED_BY, {"place": str(place), "choice": choice}))


def with_directions(words: str, choices: Sequence[Choice], *, can_react: bool) -> str:
    """A post for a place that has no buttons."""
    line = REACT_TO_CHOOSE if can_react else TYPE_TO_CHOOSE
    directions = [
        tr(line, label=one.label, emoji=one.emoji, command=_typed(one)) for one in choices
    ]
    return "\n\n".join([words, *directions])


def _typed(choice: Choice) -> str:
    return f"!{choice.command} {choice.subject}" if choice.subject else f"!{choice.command}"
