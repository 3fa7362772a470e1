"""The activity that checks messages against rules. It only ever tells the staff."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts import names
from botworker.activities import door, overheard
from botworker.activities.activity import Addressee
from botworker.activities.channels import check_channels, closed_channels
from botworker.activities.checkup import Checkup
from botworker.activities.unasked import UnaskedActivity
from botworker.bots.roster import Listing, Roster
from botworker.core.bot import Bot
from botworker.core.chat import Incoming
from botworker.core.context import BotContext
from botworker.core.event import LOCAL, ChatEvent, Event, Interest, Kind, Place
from botworker.core.turn import Ending, Outcome, Respond, Turn
from botworker.middleware.entries import steps_of
from botworker.middleware.filters import filtered
from botworker.staff.flags import raising, rules, verdicts
from botworker.staff.flags.rules import Match, Sieve, WatchConfig
from botworker.staff.place import staff_place_of

KEEP_SECONDS = 3600

_LAST_ASKED = text("""
    SELECT id, outcome FROM (
        SELECT id, outcome, conversation FROM botworker.turns
        WHERE bot_id = :bot_id AND state = 'done' ORDER BY id DESC LIMIT 1000
    ) latest WHERE conversation ^@ 'watch:question:' AND outcome <> 'skipped'
    ORDER BY id DESC LIMIT 1
""")


@dataclass(frozen=True)
class _Prepared:
    """A bot's config as the listener needs it for every line."""

    stored: Any
    sieve: Sieve
    has_questions: bool


class Watch(UnaskedActivity, Checkup):
    type, label = "watch", "Watch"
    Config = WatchConfig
    is_paced = False
    sample_hint = "Write a message, to see whether a rule flags it."

    def __init__(self) -> None:
        self._prepared: dict[int, _Prepared] = {}

    def wants(self, config: Any) -> list[Interest]:
        parsed, kinds = WatchConfig.parse(config), (Kind.MESSAGE, Kind.EDIT)
        places = parsed.places if parsed.rules else []
        return [Interest(Place.parse(one), kinds, KEEP_SECONDS) for one in places]

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        assert isinstance(event, ChatEvent)
        assert event.bot_id
        if not (words := rules.words_of(event)):
            return
        prepared = self._prepared_for(roster.by_id[event.bot_id])
        # What a pattern has matched never stands behind a message that waits for the model.
        if prepared.sieve.may_match(words):
            yield Addressee(event.bot_id, f"watch:pattern:{event.person}"[:200])
        elif prepared.has_questions:
            yield Addressee(event.bot_id, f"watch:question:{event.person}"[:200])

    def _prepared_for(self, bot: Listing) -> _Prepared:
        known, stored = self._prepared.get(bot.id), bot.activities[self.type]
        if known is None or known.stored != stored:
            config = WatchConfig.parse(stored)
            known = _Prepared(stored, Sieve(config.patterns), bool(config.questions))
            self._prepared[bot.id] = known
        return known

    def read(self, turn: Turn) -> Incoming | Ending:
        if isinstance(incoming := overheard.read(turn), Ending):
            return incoming
        with database.connect() as db:
            message, staff = overheard.message(turn, db=db), staff_place_of(db, turn.bot.id)
        if message is None:
            return Ending(Outcome.SKIPPED, "the message was deleted")
        if staff in (message.place, *message.within):
            return Ending(Outcome.SKIPPED, "the staff place is not watched")
        return _for_a_verdict(replace(incoming, text=rules.words_of(message)))

    def read_sample(self, turn: Turn) -> Incoming | Ending:
        read = super().read_sample(turn)
        return read if isinstance(read, Ending) else _for_a_verdict(read)

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        config = WatchConfig.parse(turn.config)
        found: Match | Ending | None = rules.first_match(config.patterns, turn.text)
        if found is None and config.questions:
            found = _ask(turn, respond, config)
        if not isinstance(found, Match):
            return found or Ending(Outcome.SILENT, "no rule matched")
        with database.connect() as db:
            hit = _hit(db, turn, found)
            repeated = None if turn.is_dry_run else raising.repeated_flag(db, hit)
            report = hit.report(staff_place_of(db, turn.bot.id))
        why = f"the rule {found.rule} {'gave no verdict' if found.is_unsure else 'matched'}"
        if repeated:
            ending = Ending(Outcome.SILENT, f"{why}; it is a repeat of flag {repeated}")
        else:
            ending = Ending(Outcome.REPLIED, why, report)
        return ending.writing(partial(raising.record, hit=hit))

    def deliver(self, db: Connection, turn: Turn, text: str) -> None:
        """Recording the flag posts it, since only then is its number known."""

    def check(self, db: Connection, config: Any) -> None:
        parsed = WatchConfig.parse(config)
        rules.check_rules(parsed.rules)
        check_channels(db, parsed.places)

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        parsed = WatchConfig.parse(config)
        yield from closed_channels(db, bot, parsed.places)
        if not parsed.rules:
            yield "it has no rules, so it flags nothing"
        if (staff := staff_place_of(db, bot.id)) is None:
            yield "the bot has no staff place, so moderators see its flags only in the web app"
        elif reason := door.outlet_for(staff).reason_not_to_post(db, bot, staff):
            yield f"it cannot post its flags in {staff}: {reason}"

    def trouble(self, db: Connection, bot_id: int) -> str | None:
        last = db.execute(_LAST_ASKED, {"bot_id": bot_id}).first()
        if last and last.outcome in (Outcome.OVER_BUDGET, Outcome.FAILED, Outcome.EXPIRED):
            return f"the model did not check the last message: see `botworker turns show {last.id}`"
        return None


def _for_a_verdict(incoming: Incoming) -> Incoming:
    """A step could answer in the model's place, and so give the message a say in its verdict."""
    return replace(incoming, allows_tools=False, runs_steps=False)


def _ask(turn: Turn, respond: Respond, config: WatchConfig) -> Match | Ending | None:
    if not (words := filtered(steps_of(turn, {}), turn.text)).strip():
        return Ending(Outcome.SILENT, "the bot's filters keep the message from the model")
    context = BotContext(
        system_prompt=verdicts.system_prompt(config.questions),
        incoming_message=verdicts.request_for(words),
        bot=turn.bot,
    )
    try:
        answer = respond(context)
    finally:
        if not turn.is_dry_run:  # Most messages are harmless, and need no copy in a trace.
            turn.trace.pop("prompt", None)
    if answer.is_from_model and answer.outcome in (Outcome.REPLIED, Outcome.SILENT):
        return verdicts.match_in(answer.reply or "", config.questions)
    return answer


def _hit(db: Connection, turn: Turn, match: Match) -> raising.Hit:
    person, place = turn.person, turn.place
    assert person
    assert place
    event = None if turn.is_dry_run else overheard.event_of(turn)
    name = str(place)
    if place.platform == LOCAL and place.channel:
        name = names.name_rooms(db, [int(place.channel)])
    return raising.Hit(
        bot_id=turn.bot.id,
        rule=match.rule,
        is_unsure=match.is_unsure,
        is_rehearsal=turn.is_rehearsal,
        place=str(place),
        place_name=name,
        message_id=(event and event.message_id) or "",
        person=str(person),
        username=person.name or person.id,
        link=event.link if event else None,
        words=turn.text,
        is_edit=bool(event and event.kind is Kind.EDIT),
    )
