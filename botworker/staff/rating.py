"""Rating an answer in a chat: by a reaction, or by a command where there are no reactions."""

from sqlalchemy import Connection, text

from botworker.core.errors import BotworkerError
from botworker.core.language import N_, tr
from botworker.insights.ratings import Verdict, rate_turn
from botworker.staff.commands import How, StaffCommand

THANKS = N_("Thank you. I have noted that.")
NOTHING_TO_RATE = N_("I find no answer of mine to rate.")

_VERDICTS: dict[str, Verdict] = {"good": "up", "bad": "down"}

# A thumb under a notice or an announcement says nothing about the bot's answers.
_ANSWERS = """
    SELECT id FROM botworker.turns WHERE bot_id = :bot_id
        AND coalesce(outcome, 'replied') = 'replied'
        AND (activity LIKE '%\\_chat' OR activity = 'open_questions')
"""
_IS_ANSWER = text(f"{_ANSWERS} AND id = :turn_id")
_LATEST = text(f"""{_ANSWERS} AND sender = :person AND activity <> 'api_chat'
    AND state = 'done' AND created_at > now() - interval '1 day' ORDER BY created_at DESC LIMIT 1
""")
# Someone can have both thumbs on an answer, or one on each of its parts.
_LATEST_THUMB = text("""
    SELECT event -> 'order' ->> 'name' FROM botworker.reactions
    WHERE (platform, bot_id, person) = (:platform, :bot_id, :person)
        AND event -> 'order' ->> 'turn_id' = CAST(:turn_id AS text)
        AND event -> 'order' ->> 'name' IN ('good', 'bad')
    ORDER BY created_at DESC LIMIT 1
""")


def rate(db: Connection, command: StaffCommand) -> str | None:
    """A typed command means the answer that it replies to, or else the person's latest."""
    person = command.person
    values = {"bot_id": command.bot.id, "person": str(person), "platform": person.platform}
    values["turn_id"] = command.turn_id
    turn_id = db.scalar(_IS_ANSWER if command.turn_id else _LATEST, values)
    if command.how is How.REACTION:
        if turn_id:
            rate_turn(db, turn_id, person, _VERDICTS.get(db.scalar(_LATEST_THUMB, values)))
        return None
    if command.about_id and not command.turn_id:
        return None  # It replies to a person, and may be meant for another bot.
    if turn_id is None:
        raise BotworkerError(tr(NOTHING_TO_RATE))
    comment = command.text if command.subject is None else f"{command.subject} {command.text}"
    rate_turn(db, turn_id, person, _VERDICTS[command.name], comment.strip())
    return tr(THANKS)
