"""Carrying out a command. Each is a turn of its own, so it runs once, whatever crashes."""

import time
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities import offers
from botworker.activities.activity import Activity
from botworker.core.chat import Incoming
from botworker.core.language import N_, tr
from botworker.core.registry import chats_by_type
from botworker.core.turn import Ending, Outcome, Respond, Turn
from botworker.staff import commands
from botworker.staff.commands import How, StaffCommand
from config.settings import settings

TOO_FAST = N_("You are sending commands faster than I can take them. Please wait a minute.")
NO_LONGER_OFFERED = N_("That choice is no longer open.")
FAILED = N_("Sorry, something went wrong, and that command did nothing.")

_FIRST_TIME = text("""
    INSERT INTO botworker.notices (bot_id, key) VALUES (:bot_id, :key)
    ON CONFLICT DO NOTHING RETURNING true
""")


class CommandActivity(Activity):
    """Its event is that of a chat, with `via`. An `order` says what a gateway has found out."""

    type = "command"
    label = "Commands"

    def read(self, turn: Turn) -> Incoming | Ending:
        """It ends the turn at once, since a command is for no model and no handover."""
        chat = chats_by_type()[turn.event["via"]]
        event = chat.event_of(turn.event)
        with database.connect() as db:
            if reason := chat.reason_not_to_hear(db, turn.bot, event):
                return Ending(Outcome.SKIPPED, reason)
            if (typed := chat.typed_in(db, turn)) is None:
                return Ending(Outcome.SKIPPED, "the message was deleted, or is no longer kept")
            person = chat.person_in(db, turn.bot, event)
            if not (turn.bot.is_active or person.role.is_staff):
                return Ending(Outcome.SKIPPED, "the bot is inactive")
            key = f"{event.place.platform}:{turn.id}"
            blank = StaffCommand(
                "", turn.bot, person, event.place, key, about=typed[1], link=event.link
            )
            blank = replace(blank, has_files=chat.has_files(db, event))
            command = _filled_in(db, blank, turn, typed[0])
        if command is None:
            stale = Ending(Outcome.REFUSED, "the choice is not on offer")
            return stale.writing(lambda db: chat.answer_command(db, turn, tr(NO_LONGER_OFFERED)))
        if 0 < settings().rate_limit <= turn.recent_messages and not person.role.is_staff:
            hasty = Ending(Outcome.REFUSED, "the sender is over the limit of commands a minute")
            return hasty.writing(partial(_slow_down, turn, command))
        done = Ending(Outcome.REPLIED, f"the command {command.name} was carried out")
        return done.writing(lambda db: chat.answer_command(db, turn, commands.run(db, command)))

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        raise NotImplementedError

    def deliver(self, db: Connection, turn: Turn, text: str) -> None:
        """Only the apology for a failure comes this way."""
        chats_by_type()[turn.event["via"]].answer_command(db, turn, tr(FAILED))


def _filled_in(db: Connection, blank: StaffCommand, turn: Turn, words: str) -> StaffCommand | None:
    order = turn.event.get("order", {})
    command = replace(
        blank,
        name=order.get("name", ""),
        subject=order.get("subject"),
        text=words,
        how=How(order.get("how", How.TYPED)),
        emoji=turn.event.get("emoji"),
        is_removal=order.get("is_removal", False),
        about_id=turn.event.get("reply_to"),
        about_link=turn.event.get("reply_to_link"),
        turn_id=order.get("turn_id"),
    )
    choices = offers.choices_of(db, command.turn_id)
    if command.how is How.BUTTON:  # A client can send any data as a button's.
        is_offered = any((c.command, c.subject) == (command.name, command.subject) for c in choices)
        return command if is_offered else None
    if command.how is not How.TYPED:
        return command
    if (typed := commands.parse(words, turn.bot.name)) is None:
        return None
    offered = [one.subject for one in choices if one.command == typed.name]
    if offered and typed.subject not in offered:  # As in "!answer 2 weeks", below a handover.
        return replace(command, name=typed.name, subject=offered[0], text=typed.after_name)
    return replace(command, name=typed.name, subject=typed.subject, text=typed.text)


def _slow_down(turn: Turn, command: StaffCommand, db: Connection) -> None:
    once = {"bot_id": turn.bot.id, "key": f"commands:{turn.sender}:{int(time.time()) // 60}"}
    is_told = command.how is How.BUTTON or (
        command.how is not How.REACTION and db.scalar(_FIRST_TIME, once)
    )
    chats_by_type()[turn.event["via"]].answer_command(db, turn, tr(TOO_FAST) if is_told else None)
