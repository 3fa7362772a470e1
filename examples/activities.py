"""Two custom activities: one that reacts to messages, and one that runs by the clock."""

import random
from datetime import UTC, date, datetime

from sqlalchemy import text

from botworker import Activity, Addressee, Ending, Outcome, Schedule, ScheduledActivity

POST = text("""
    INSERT INTO chat_messages (room_id, from_user_id, body)
    VALUES (:room_id, :user_id, :body) RETURNING id
""")


class Dice(Activity):
    """Answers `@dice` in a room."""

    type, label, listens_to = "dice", "Dice", "local_chat"

    def route(self, event, roster):
        if "@dice" in event.text.split():
            for bot in roster.by_user_id.values():
                if self.type in bot.activities:
                    yield Addressee(bot.id, f"dice:{event.payload['room_id']}")

    def handle(self, turn, respond):
        return Ending(Outcome.REPLIED, "rolled a die", f"You rolled {random.randint(1, 6)}.")

    def deliver(self, db, turn, text):
        values = {"room_id": turn.event["room_id"], "user_id": turn.bot.user_id, "body": text}
        return db.scalar(POST, values)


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
        room_id = self.schedule_of(turn).room_id
        return db.scalar(POST, {"room_id": room_id, "user_id": turn.bot.user_id, "body": text})
