"""Greeting newcomers.

Each join is a turn, and the joins of one place are one conversation. The first in that line greets
everyone who stands behind it, and their own turns then find nothing left to do.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import Field, model_validator
from sqlalchemy import Connection, text

from botworker import database
from botworker.activities import door, overheard
from botworker.activities.activity import Addressee
from botworker.activities.channels import check_channels, closed_channels
from botworker.activities.checkup import Checkup
from botworker.activities.unasked import PlaceName, UnaskedActivity, UnaskedConfig, Words
from botworker.bots.roster import Roster
from botworker.core import templates
from botworker.core.bot import Bot
from botworker.core.chat import Incoming
from botworker.core.context import BotContext
from botworker.core.errors import Invalid
from botworker.core.event import ChatEvent, Event, Interest, Kind, Person, Place
from botworker.core.language import N_, tr, trn
from botworker.core.registry import chats_by_type
from botworker.core.turn import Ending, Outcome, Respond, Turn, Wait

GAP_SECONDS = 20
GATEWAY_SECONDS = 5
MOST_NAMES, MOST_AT_ONCE, NAME_CHARS = 40, 1000, 40

DEFAULT_TEXT = N_("Welcome, {{user}}!")
NAMELESS = N_("newcomer")
ONE_AND_ANOTHER = N_("{names} and {last}")
WHO_HAS_JOINED = "Who has just joined: {{user}}"

# Spammers join under the address that they advertise, so that a greeting repeats it.
_ADDRESS = re.compile(r"://|www\.|\w\.\w{2,}/|\w\.(?:com|net|org|gg|io|ru|xyz)\b", re.IGNORECASE)

_HERE = "bot_id = :bot_id AND conversation = :conversation"
_GREETED_BY = text(f"""
    SELECT turn_id FROM botworker.greetings
    WHERE {_HERE} AND person = :person AND greeted_at IS NOT NULL
""")
_SINCE_LAST = text(f"""
    SELECT extract(epoch FROM now() - max(greeted_at)) FROM botworker.greetings WHERE {_HERE}
""")
_HAS_GATHERED = text(f"""
    SELECT true FROM botworker.greetings WHERE {_HERE} AND person = :person AND turn_id = :turn_id
""")
_IN_LINE = f"""
    FROM (SELECT id, sender, event FROM botworker.turns WHERE id = :turn_id UNION ALL
        SELECT id, sender, event FROM botworker.turns WHERE {_HERE} AND state = 'waiting') line
"""
_GATHER = text(f"""
    INSERT INTO botworker.greetings AS known (bot_id, conversation, person, turn_id)
    SELECT DISTINCT :bot_id, :conversation, sender, :turn_id FROM (
        SELECT sender {_IN_LINE} WHERE sender IS NOT NULL ORDER BY id <> :turn_id, id LIMIT :most
    ) first
    ON CONFLICT (person, bot_id, conversation) DO UPDATE SET turn_id = excluded.turn_id
    WHERE known.greeted_at IS NULL
""")
_OURS = f"{_HERE} AND turn_id = :turn_id AND greeted_at IS NULL"
_GATHERED = text(f"""
    SELECT event {_IN_LINE}
    WHERE sender IN (SELECT person FROM botworker.greetings WHERE {_OURS}) ORDER BY id
""")
_DONE = text(f"UPDATE botworker.greetings SET greeted_at = now() WHERE {_OURS}")


class WelcomeConfig(UnaskedConfig):
    places: list[PlaceName] = Field(default_factory=list, max_length=100)
    by_dm: bool = Field(
        False, title="Greet by direct message", description="Otherwise, in the place itself."
    )
    text: Words | None = Field(
        None, title="Text", description=f"Posted at no cost. By default: {DEFAULT_TEXT}"
    )
    prompt: Words | None = Field(
        None, title="Or a prompt", description="The model writes the greeting. It gets no tools."
    )

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        if self.text and self.prompt:
            raise ValueError("write a text or a prompt, not both")
        return self


class Welcome(UnaskedActivity, Checkup):
    type, label = "welcome", "Welcome"
    Config = WelcomeConfig
    sample_hint = "Write a newcomer's name, or several with commas between them."

    def wants(self, config: Any) -> list[Interest]:
        places = WelcomeConfig.parse(config).places
        return [Interest(Place.parse(one), (Kind.JOIN,)) for one in places]

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        assert isinstance(event, ChatEvent)
        assert event.bot_id
        by_dm = WelcomeConfig.parse(roster.by_id[event.bot_id].activities[self.type]).by_dm
        where = f"dm:{event.place.platform}" if by_dm else event.place
        yield Addressee(event.bot_id, f"welcome:{where}")

    def read(self, turn: Turn) -> Incoming | Ending:
        if isinstance(joined := overheard.read(turn), Ending):
            return joined
        assert joined.person
        assert joined.place
        place = Place(joined.place.platform, user=joined.person.id) if _is_by_dm(turn) else None
        place, outlet = place or joined.place, door.outlet_for(joined.place)
        with database.connect() as db:
            if greeter := db.scalar(_GREETED_BY, _keys(turn)):
                return Ending(Outcome.SILENT, f"their greeting was up to turn {greeter}")
            if reason := outlet.reason_not_to_post(db, turn.bot, place):
                return Ending(Outcome.SKIPPED, f"it cannot post there: {reason}")
            can_send = turn.is_rehearsal or outlet.can_send_now(db, turn.bot, place)
            since = db.scalar(_SINCE_LAST, _keys(turn))
        if not can_send:
            raise Wait(f"no gateway can send to {outlet.label} just now", GATEWAY_SECONDS)
        if since is not None and since < GAP_SECONDS:
            raise Wait(f"greetings are {GAP_SECONDS} seconds apart", GAP_SECONDS - float(since))
        return Incoming(person=joined.person, place=place, allows_tools=False)

    def read_sample(self, turn: Turn) -> Incoming | Ending:
        read = super().read_sample(turn)
        return read if isinstance(read, Ending) else replace(read, allows_tools=False)

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        config = WelcomeConfig.parse(turn.config)
        if turn.is_dry_run:
            names = turn.text.split(",")
        else:
            names = [one.name or "" for one in _gather(turn, is_settled=bool(config.prompt))]
        values = {"user": listed(names), "bot": turn.bot.name}
        if config.prompt:
            is_named = "user" in templates.paths_in(config.prompt)
            prompt = config.prompt if is_named else f"{config.prompt}\n\n{WHO_HAS_JOINED}"
            context = BotContext(
                system_prompt=turn.bot.system_prompt,
                incoming_message=templates.as_prompt(prompt, values),
                bot=turn.bot,
                activity_config=turn.config,
            )
            ending = respond(context)
        else:
            words = templates.as_text(config.text or tr(DEFAULT_TEXT), values)
            ending = Ending(Outcome.REPLIED, f"newcomers greeted: {len(names)}", words)
        if ending.outcome not in (Outcome.REPLIED, Outcome.SILENT):
            return ending  # The next in line tries again for the others.
        return ending.writing(lambda db: _note_done(db, turn))

    def check(self, db: Connection, config: Any) -> None:
        super().check(db, config)
        parsed = WelcomeConfig.parse(config)
        check_channels(db, parsed.places)
        for key, template in (("text", parsed.text), ("prompt", parsed.prompt)):
            for path in set(templates.paths_in(template or "")) - {"user", "bot"}:
                raise Invalid({key: f"there is no {{{{{path}}}}}; use {{{{user}}}} or {{{{bot}}}}"})

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        parsed = WelcomeConfig.parse(config)
        yield from closed_channels(db, bot, parsed.places)
        if parsed.by_dm and any(one.startswith("telegram:") for one in parsed.places):
            yield "Telegram lets a bot write only to people who have started a chat with it"


def listed(names: Sequence[str]) -> str:
    """The value of `{{user}}`."""
    usable = [" ".join(name.split())[:NAME_CHARS] for name in names if not _ADDRESS.search(name)]
    shown = list(filter(None, usable))[:MOST_NAMES] or [tr(NAMELESS)]
    if len(names) > len(shown):
        more = len(names) - len(shown)
        return trn(
            "{names} and {count} more", "{names} and {count} more", more, names=", ".join(shown)
        )
    *others, last = shown
    return tr(ONE_AND_ANOTHER, names=", ".join(others), last=last) if others else last


def _gather(turn: Turn, *, is_settled: bool) -> list[Person]:
    """Those whom the turn greets.

    With `is_settled` they are the same when it runs again, since the answer that it has paid for
    names them.
    """
    keys, chat = _keys(turn), chats_by_type()[turn.event["via"]]
    with database.connect() as db:
        if not (is_settled and db.scalar(_HAS_GATHERED, keys)):
            db.execute(_GATHER, keys | {"most": 1 if _is_by_dm(turn) else MOST_AT_ONCE})
        joins = {one.person: one for one in map(chat.event_of, db.scalars(_GATHERED, keys))}
        return [who for who, one in joins.items() if not chat.reason_not_to_hear(db, turn.bot, one)]


def _note_done(db: Connection, turn: Turn) -> None:
    db.execute(_DONE, _keys(turn))


def _is_by_dm(turn: Turn) -> bool:
    return turn.conversation.startswith("welcome:dm:")


def _keys(turn: Turn) -> dict[str, Any]:
    line = {"bot_id": turn.bot.id, "conversation": turn.conversation}
    return line | {"turn_id": turn.id, "person": turn.sender}
