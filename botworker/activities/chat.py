"""Answering members' messages, the same way on every platform.

A subclass says how its platform's events are read, and how its messages are fetched and posted.
"""

import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from sqlalchemy import Connection

from botworker import database
from botworker.activities import door
from botworker.activities.activity import Activity, guardrails_in
from botworker.activities.chat_config import ChatConfig
from botworker.activities.checkup import Checkup
from botworker.activities.door import Outlet
from botworker.activities.overheard import Hearing
from botworker.activities.threaded import answer_in_thread
from botworker.conversations import commands, quotations, threads
from botworker.conversations.commands import Command
from botworker.conversations.wording import NO_MODE, wording
from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage, Incoming, Thread
from botworker.core.context import BotContext
from botworker.core.errors import Invalid
from botworker.core.event import ChatEvent
from botworker.core.language import N_
from botworker.core.text import attributed
from botworker.core.turn import Ending, Outcome, Respond, Turn
from botworker.middleware.entries import steps_of
from botworker.middleware.filters import let_through
from config.models import lowered

RETRYING_NOTICE = N_(
    "I'm having trouble reaching my model. I'll keep trying, and answer when I can."
)


class ChatActivity(Activity, Outlet, Hearing, Checkup):
    platform_name: ClassVar[str]
    Config: ClassVar[type[ChatConfig]] = ChatConfig
    config_from: ClassVar[str | None] = None
    """Another activity whose switch and config this one uses."""
    can_post_unasked: ClassVar[bool] = True
    can_be_retried: ClassVar[bool] = True
    """False if nobody could receive the answer of a later try."""

    def read(self, turn: Turn) -> Incoming | Ending:
        event, started = self.event_of(turn.event), time.monotonic()
        try:
            config = self.Config.parse(turn.config)
        except Invalid:
            # `handle` reports the mistake. We read on, since the message may be a call for help.
            config = self.Config(memory="thread")
        if reason := config.reason_to_ignore(event):
            return Ending(Outcome.SKIPPED, reason)
        has_threads = self.has_threads(turn.config)
        guardrails = guardrails_in(turn.config, default=has_threads)
        with database.connect() as db:
            incoming = self.fetch(db, turn, event, config)
            if isinstance(incoming, Ending) or not (has_threads or guardrails):
                return incoming
            thread = commands.with_mode(self.thread_of(db, turn, event), config.mode_of(turn.bot))
            if has_threads and config.channel_context and not event.place.is_dm:
                limit = config.channel_context + 1  # One of them is the turn's own message.
                said = self.said_since(db, turn.bot, event.place.channel or "", 0, limit)
                others = [one for one in said if one.user_id not in config.blocked_user_ids]
                incoming = replace(incoming, nearby=others[::-1])
        quotations.record(turn, incoming, read_at=started)
        if guardrails and thread.mode:  # A bot with a mode is a companion.
            guardrails = replace(guardrails, disclaims_therapy=True)
        return replace(incoming, thread=thread, guardrails=guardrails)

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        config, thread = self.Config.parse(turn.config), turn.incoming.thread
        context = context_of(turn, **self.ids_for_steps(turn))
        if thread and config.memory == "thread":
            return answer_in_thread(turn, self.command_of(turn), context, thread, respond)
        history = let_through(steps_of(turn, turn.config), turn.incoming.history, turn.bot)
        context.conversation_history = [_as_history(message, context) for message in history]
        return respond(context)

    def has_threads(self, config: Any) -> bool:
        """Whether the bot keeps a thread for each member. The config may be invalid."""
        stored = config.get("memory") if isinstance(config, dict) else None
        return "thread" in (lowered(stored), self.Config.model_fields["memory"].default)

    def check(self, db: Connection, config: Any) -> None:
        super().check(db, config)
        modes = (*wording().modes, NO_MODE)
        if self.Config.parse(config).default_mode not in (None, *modes):
            raise Invalid({"default_mode": f"use one of {', '.join(modes)}"})

    # What each platform fills in, besides its side of the door.

    @abstractmethod
    def event_of(self, payload: Mapping[str, Any], key: str = "", text: str = "") -> ChatEvent: ...

    @abstractmethod
    def fetch(self, db: Connection, turn: Turn, event: ChatEvent, config: Any) -> Incoming | Ending:
        """The turn's message, with the shared history unless the bot has threads."""

    @abstractmethod
    def ids_for_steps(self, turn: Turn) -> dict[str, Any]:
        """Those of a context's `from_user_id`, `room_id` and `to_user_id` that apply here."""

    @abstractmethod
    def said_since(
        self, db: Connection, bot: Bot, channel: str, since: int, limit: int
    ) -> list[ChatMessage]:
        """What people have written in a channel after the message `since`. Newest first."""

    def overheard(self, turn: Turn) -> Incoming | None:
        """The message, for an activity that listens to this one. None for any other event."""
        return None

    def fetch_files(self, turn: Turn) -> None:
        """Download the message's files. It is called only when they are about to be used."""

    def command_of(self, turn: Turn) -> Command:
        return commands.parse_command(turn.text, turn.bot.name)

    def thread_of(self, db: Connection, turn: Turn, event: ChatEvent) -> Thread:
        thread = Thread(turn.bot, str(event.person), event.conversation, event.is_hidden)
        is_kept = threads.is_kept_for(event.person, event.place)
        return threads.load(db, thread, turn.id) if is_kept else thread

    def return_address(self, turn: Turn) -> Mapping[str, Any] | None:
        """A payload by which a post reaches the turn's member later. None if nothing can."""
        return turn.event if self.can_post_unasked else None

    def conclude(self, turn: Turn, ending: Ending) -> Ending:
        """A last look at the ending, also at one for which `handle` was never called."""
        return ending

    def announce_outage(self, db: Connection, turn: Turn) -> None:
        """Called once when a turn starts to wait for a provider, for places that cannot show it."""

    def announce_pause(self, db: Connection, turn: Turn, *, is_shared: bool) -> None:
        """Called when a turn asks for a yes. `is_shared` if moderators get to see the request."""

    def digest_needs(self) -> str | None:
        """A setting without which `said_since` finds nothing."""
        return None

    def deliver(self, db: Connection, turn: Turn, text: str) -> int | None:
        """Also an apology for a turn that failed before its message was read."""
        return door.say(db, turn, self.event_of(turn.event).place, text)


def context_of(turn: Turn, **more: Any) -> BotContext:
    """For answering the turn's own message."""
    return BotContext(
        system_prompt=turn.bot.system_prompt,
        incoming_message=turn.text,
        bot=turn.bot,
        from_username=turn.incoming.username,
        activity_config=turn.config or {},
        **more,
    )


def _as_history(message: ChatMessage, context: BotContext) -> dict[str, str]:
    if message.user_id == context.bot.user_id:
        return {"role": "assistant", "content": message.body}
    in_room = context.room_id is not None
    content = attributed(message.username, message.body) if in_room else message.body
    files = {"attachments": " ".join(message.attachments)} if message.attachments else {}
    return {"role": "user", "content": content} | files
