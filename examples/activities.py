"""Three custom activities: one that answers by itself, one that asks the model, and a timed one."""

import random
from datetime import UTC, date, datetime

from botworker import (
    Activity,
    Addressee,
    BotContext,
    Ending,
    Outcome,
    PipelineConfig,
    Schedule,
    ScheduledActivity,
    post_message,
)


class Dice(Activity):
    """Answers `@dice` in a room."""

    type, label, listens_to = "dice", "Dice", "local_chat"

    def route(self, event, roster):
        if "@dice" in event.text.split():
            for bot in roster.by_user_id.values():
                if self.type in bot.activities:
                    yield Addressee(bot.id, f"dice:{event.place}", str(event.person))

    def handle(self, turn, respond):
        return Ending(Outcome.REPLIED, "rolled a die", f"You rolled {random.randint(1, 6)}.")


class Announce(Activity):
    """Has the model sum up a release that another program reports, and posts that to a room.

    with botworker.transaction() as db:
        Announce.submit(db, Event("v2.1", {"version": "2.1"}, release_notes))
    """

    type, label = "announce", "Release announcements"

    class Config(PipelineConfig):
        room_id: int = 1

    def route(self, event, roster):
        for bot in roster.by_user_id.values():
            if self.type in bot.activities:
                yield Addressee(bot.id, "announce")

    def handle(self, turn, respond):
        request = f"Announce version {turn.event['version']} in two sentences:\n{turn.text}"
        return respond(
            BotContext(system_prompt=turn.bot.system_prompt, incoming_message=request, bot=turn.bot)
        )

    def deliver(self, db, turn, text):
        return post_message(db, turn, text, room_id=self.Config.parse(turn.config).room_id)


class Countdown(ScheduledActivity):
    """Says how many days are left until a date."""

    type, label = "countdown", "Countdown"

    class Entry(Schedule):
        room_id: int
        until: date

    def run(self, turn, schedule, respond):
        days = (schedule.until - datetime.now(UTC).date()).days
        if days < 0:
            return Ending(Outcome.SKIPPED, "the date has passed")
        return Ending(Outcome.REPLIED, "counted", f"{days} days until {schedule.name}.")

    def deliver(self, db, turn, text):
        return post_message(db, turn, text, room_id=self.schedule_of(turn).room_id)
