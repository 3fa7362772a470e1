"""What webhooks and feeds share: an entry with a place and a text, and the turn that posts it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import ConfigDict, Field, model_validator
from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.activities import door
from botworker.activities.checkup import Checkup
from botworker.activities.unasked import PlaceName, UnaskedActivity, Words, check_places
from botworker.core import templates
from botworker.core.bot import Bot
from botworker.core.chat import Incoming
from botworker.core.context import BotContext
from botworker.core.errors import Invalid
from botworker.core.event import Event, Place
from botworker.core.stored_config import StoredConfig
from botworker.core.text import shortened
from botworker.core.turn import SCHEDULED_QUEUE, Ending, Outcome, Respond, Turn, Wait

MAX_CHARS = 16_000
GATEWAY_SECONDS = 5

_CONFIG = text("""
    SELECT config_json FROM ai_bot_activities WHERE bot_id = :bot_id AND activity_type = :activity
""")
_LATEST = text("""
    SELECT DISTINCT ON (conversation) id, outcome, event ->> 'entry' AS name FROM (
        SELECT * FROM botworker.turns WHERE bot_id = :bot_id AND state = 'done'
        ORDER BY id DESC LIMIT 1000
    ) latest WHERE activity = :activity AND mode = 'normal' ORDER BY conversation, id DESC
""")


class Announcement(StoredConfig):
    # A misspelt `when` would post every event, and nobody would know why.
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=60)]
    place: PlaceName = Field(title="Post in", description="A room, or a place such as discord:123.")
    text: Words | None = Field(
        None, title="Text", description="Posted at no cost. Write a value as {{name}} or {{a.b}}."
    )
    prompt: Words | None = Field(
        None, title="Or a prompt", description="The model writes the post. It gets no tools."
    )

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        if self.text and self.prompt:
            raise ValueError("write a text or a prompt, not both")
        if not self.template:
            raise ValueError("write a text or a prompt")
        return self

    @property
    def template(self) -> str:
        return self.text or self.prompt or ""

    def event_for(self, key: str, values: Mapping[str, Any]) -> Event:
        """The text is made at once, so that nothing else of a payload has to be stored."""
        paths = templates.paths_in(self.template)
        if not self.prompt:
            words = templates.as_text(self.template, values)
        elif paths:
            words = templates.as_prompt(self.prompt, values)
        else:
            words = f"{self.prompt}\n\n{templates.as_data(values)}\n\n{templates.QUOTES_ARE_DATA}"
        about = {
            "entry": self.name,
            "is_prompt": bool(self.prompt),
            "pings": door.pings_in(self.template),
            "lacks": [path for path in paths if templates.value_at(values, path) is None],
        }
        return Event(key, about, shortened(words, MAX_CHARS * (3 if self.prompt else 1)))


class AnnouncingActivity(UnaskedActivity, Checkup):
    """Each entry has a conversation of its own, so its posts keep their order."""

    keeps_seconds = 7 * 24 * 3600
    noun: ClassVar[str]
    """What an entry is called. Its plural is the key of their list in the config."""

    def entries(self, config: Any) -> dict[str, Any]:
        """By their names. Raises `Invalid`."""
        return {one.name: one for one in getattr(self.Config.parse(config), f"{self.noun}s")}

    def entries_of(self, db: Connection, bot_id: int) -> dict[str, Any]:
        """Empty if the config has a mistake, which `check` reports."""
        try:
            return self.entries(db.scalar(_CONFIG, {"bot_id": bot_id, "activity": self.type}))
        except Invalid:
            return {}

    def turn_for(self, bot_id: int, event: Event, missed: str | None = None) -> turns.NewTurn:
        conversation = f"{self.type}:{event.payload['entry']}"
        return turns.NewTurn(
            bot_id,
            self.type,
            f"{event.payload['entry']}:{event.key}",
            event.payload,
            conversation,
            queue=SCHEDULED_QUEUE,
            text=event.text,
            missed=missed,
        )

    def read(self, turn: Turn) -> Incoming | Ending:
        if (entry := self.entries(turn.config).get(turn.event["entry"])) is None:
            return Ending(Outcome.SKIPPED, f"the {self.noun} was removed")
        with database.connect() as db:
            place = door.find_place(db, entry.place)
            outlet = door.outlet_for(place)
            if reason := outlet.reason_not_to_post(db, turn.bot, place):
                return Ending(Outcome.FAILED, f"it cannot post in {place}: {reason}")
            # In the outbox, posts would pile up, and then pass the hourly limit all at once.
            if not (turn.is_rehearsal or outlet.can_send_now(db, turn.bot, place)):
                raise Wait(f"no gateway can send to {outlet.label} just now", GATEWAY_SECONDS)
        # Whoever can open an issue or write a post would otherwise have a say in the bot's tools.
        return Incoming(turn.text, place=place, allows_tools=False)

    def read_sample(self, turn: Turn) -> Incoming:
        place = Place.parse(self.entries(turn.config)[turn.event["entry"]].place)
        return Incoming(turn.text, place=place, allows_tools=False)

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        lacks = ", ".join(turn.event["lacks"])
        note = f"; it had no value for {lacks}" if lacks else ""
        if not turn.text:
            return Ending(Outcome.SKIPPED, f"the text came out empty{note}")
        if not turn.event["is_prompt"]:
            why = f"the text of the {self.noun} {turn.event['entry']}{note}"
            return Ending(Outcome.REPLIED, why, turn.text)
        context = BotContext(
            system_prompt=turn.bot.system_prompt,
            incoming_message=turn.text,
            bot=turn.bot,
            activity_config=turn.config,
        )
        return respond(context)

    def deliver(self, db: Connection, turn: Turn, text: str) -> int | None:
        assert turn.place
        return door.say(db, turn, turn.place, text, extras=door.Extras(pings=turn.event["pings"]))

    def check(self, db: Connection, config: Any) -> None:
        super().check(db, config)
        key = f"{self.noun}s"
        entries = getattr(self.Config.parse(config), key)
        for index, entry in enumerate(entries):
            if entry.name in (earlier.name for earlier in entries[:index]):
                raise Invalid({f"{key}.{index}.name": f"{entry.name!r} is used twice"})
        check_places(db, {f"{key}.{index}.place": one.place for index, one in enumerate(entries)})

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        for name, entry in self.entries(config).items():
            try:
                place = door.find_place(db, entry.place)
            except Invalid:
                continue  # `check` reports it.
            outlet = door.outlet_for(place)
            if reason := outlet.reason_not_to_post(db, bot, place):
                yield f"the {self.noun} {name} cannot post: {reason}"
            elif not outlet.can_send_now(db, bot, place):
                yield f"the {self.noun} {name} waits: the bot is not connected to {outlet.label}"

    def trouble(self, db: Connection, bot_id: int) -> str | None:
        entries = self.entries_of(db, bot_id)
        found = list(self.source_troubles(db, bot_id, entries))
        for id, outcome, name in db.execute(_LATEST, {"bot_id": bot_id, "activity": self.type}):
            if name in entries and outcome in (Outcome.FAILED, Outcome.EXPIRED):
                found.append(f"the last post of {name} {outcome}: see `botworker turns show {id}`")
        return "; ".join(found) or None

    def source_troubles(
        self, db: Connection, bot_id: int, entries: Mapping[str, Any]
    ) -> Iterator[str]:
        return iter(())
