"""The activity `open_questions`: what it listens for, and what it tells the operator.

Its other modules are imported late, so that a site which does not use it does not load them.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, text

from botworker.activities.activity import Addressee
from botworker.activities.checkup import Checkup
from botworker.activities.unasked import UnaskedActivity, check_places
from botworker.bots.roster import Roster
from botworker.core.bot import Bot
from botworker.core.chat import Incoming
from botworker.core.errors import Invalid
from botworker.core.event import LOCAL, ChatEvent, Event, Interest, Kind, Place
from botworker.core.registry import chat_activities
from botworker.core.turn import Ending, Respond, Turn
from botworker.open_questions.config import LATE_SECONDS, OpenQuestionsConfig
from botworker.open_questions.records import REVIEW_SECONDS
from botworker.staff.place import staff_place_of

_HAS_KNOWLEDGE = text("""
    SELECT coalesce(settings ->> 'knowledge', '') <> ''
        OR strpos(concat(settings -> 'middleware', config_json), 'RagPromptInjector') > 0
    FROM ai_bot_activities a LEFT JOIN botworker.bot_settings s USING (bot_id)
    WHERE bot_id = :bot_id AND activity_type = 'open_questions'
""")
_CHAT = text("""
    SELECT config_json FROM ai_bot_activities
    WHERE bot_id = :bot_id AND activity_type = :activity AND is_enabled
""")


class OpenQuestions(UnaskedActivity, Checkup):
    type = "open_questions"
    label = "Open questions"
    Config = OpenQuestionsConfig
    sample_hint = "The message is taken as one in a watched channel that nobody has answered."

    def wants(self, config: Any) -> Iterator[Interest]:
        parsed = OpenQuestionsConfig.parse(config)
        seconds = parsed.wait_seconds + LATE_SECONDS + (REVIEW_SECONDS if parsed.review else 0)
        for place in parsed.places:
            yield Interest(Place.parse(place), (Kind.MESSAGE,), seconds)

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        from botworker.open_questions.exchange import asks_the_room

        if isinstance(event, ChatEvent) and event.bot_id and asks_the_room(event):
            # Apart from the asker's chat with the bot, so that a mention never waits for this.
            yield Addressee(event.bot_id, f"asks:{event.conversation}"[:200], str(event.person))

    def read(self, turn: Turn) -> Incoming | Ending:
        from botworker.open_questions.waiting import read_when_due

        return read_when_due(turn)

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        from botworker.open_questions import answering

        return (answering.try_out if turn.is_dry_run else answering.answer)(turn, respond)

    def deliver(self, db: Connection, turn: Turn, text: str) -> int | None:
        from botworker.open_questions.answering import post_if_open

        return post_if_open(db, turn, text)

    def check(self, db: Connection, config: Any) -> None:
        super().check(db, config)
        places = {f"places.{n}": one for n, one in enumerate(self.Config.parse(config).places)}
        check_places(db, places)
        if private := [path for path, place in places.items() if Place.parse(place).is_dm]:
            raise Invalid(dict.fromkeys(private, "name a channel or a forum, not a person"))

    def trouble(self, db: Connection, bot_id: int) -> str | None:
        if db.scalar(_HAS_KNOWLEDGE, {"bot_id": bot_id}):
            return None
        return "it answers only from documents, and the bot has none; set its knowledge"

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        parsed = OpenQuestionsConfig.parse(config)
        if not parsed.places:
            yield "it has no places, so it watches nothing"
        if parsed.review and not staff_place_of(db, bot.id):
            yield "the bot has no staff place, so drafts show only in the web app"
        for place in map(Place.parse, parsed.places):
            if obstacle := _obstacle_at(db, bot, place):
                yield obstacle


def _obstacle_at(db: Connection, bot: Bot, place: Place) -> str | None:
    if (chat := chat_activities().get(place.platform)) is None:
        return None  # `check` reports it.
    place = chat.find_place(db, place)
    stored = db.execute(_CHAT, {"bot_id": bot.id, "activity": chat.type}).first()
    if stored is None and place.platform == LOCAL:
        return f"askers in {place} cannot go on, because the bot has no {chat.label} activity"
    if reason := chat.reason_not_to_post(db, bot, place):
        return f"it cannot answer in {place}: {reason}"
    if reason := chat.Config.usable_part(stored and stored.config_json).reason_to_avoid(place):
        return f"askers in {place} cannot go on: {reason}"
    return None
