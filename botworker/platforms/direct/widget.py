"""Guests on the operator's own website."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field
from sqlalchemy import Connection, text

from botworker.activities.chat_config import ChatConfig
from botworker.activities.door import PLAIN, Extras
from botworker.conversations.wording import NO_MODE
from botworker.core.bot import Bot, Dollars
from botworker.core.chat import Incoming
from botworker.core.event import ChatEvent, Person, Place
from botworker.core.language import N_
from botworker.core.turn import Ending, Turn
from botworker.platforms.direct.exchanges import DirectChat
from config.models import lowered
from config.settings import public_url

GUEST = "widget"
MAX_MESSAGE_CHARS = 2000
GREETING = N_("Hello! How can I help?")

Origin = Annotated[
    str,
    Field(pattern=r"^(?i)https?://[^\s/*]+/?$"),
    AfterValidator(lambda origin: origin.lower().rstrip("/")),
]

_USERNAME = text("SELECT username FROM users u JOIN ai_bots b ON b.user_id = u.id WHERE b.id = :id")
_CONFIG = text("""
    SELECT config_json FROM ai_bot_activities WHERE bot_id = :id AND activity_type = 'widget_chat'
""")
_ADD_POST = text("""
    INSERT INTO botworker.exchanges (turn_id, request) VALUES (:id, '{"is_post": true}')
""")
_FORGET = text("""
    UPDATE botworker.exchanges SET request = '{"text": ""}', reply = NULL WHERE turn_id IN (
        SELECT id FROM botworker.turns WHERE sender = :sender AND bot_id = :bot_id AND id < :id)
""")


class WidgetConfig(ChatConfig):
    memory: Annotated[Literal["thread"], BeforeValidator(lowered)] = "thread"
    default_mode: Annotated[str, BeforeValidator(lowered), Field(max_length=100)] = NO_MODE
    blocked_user_ids: tuple[Annotated[str, Field(pattern=r"^\S+$")], ...] = ()
    allowed_origins: tuple[Origin, ...] = Field(
        (), title="Sites that may show it", description="As in https://example.com, with commas."
    )
    greeting: str = Field(GREETING, max_length=500, title="Greeting")
    guest_daily_budget_usd: Dollars = Field(
        Decimal("0.1"),
        title="Daily cap for all guests (USD)",
        description="It counts against the bot's weekly budget too.",
    )
    visitor_messages_per_hour: int = Field(
        20, ge=1, le=10_000, title="Messages an hour, each guest"
    )
    address_messages_per_hour: int = Field(
        60, ge=1, le=100_000, title="Messages an hour, each network address"
    )
    guests_use_tools: bool = Field(False, title="Let guests use the bot's tools")


class WidgetChat(DirectChat):
    type = "widget_chat"
    label = "Website widget"
    platform_name = GUEST
    Config = WidgetConfig

    def event_of(self, payload: Mapping[str, Any], key: str = "", text: str = "") -> ChatEvent:
        guest = Person(GUEST, payload["user_id"], "guest")
        place = Place(GUEST, user=guest.id, description="a chat on the website")
        return ChatEvent(key, payload, text, guest, place)

    def fetch(self, db: Connection, turn: Turn, event: ChatEvent, config: WidgetConfig) -> Incoming:
        return Incoming(
            self.request_of(db, turn)["text"],
            event.person,
            event.place,
            guest_cap=config.guest_daily_budget_usd,
            allows_tools=config.guests_use_tools,
        )

    def reason_not_to_post(
        self, db: Connection, bot: Bot, place: Place, origin: ChatEvent | None = None
    ) -> str | None:
        """During a handover, the guest's widget keeps asking for posts."""
        if origin is None:
            return super().reason_not_to_post(db, bot, place)
        return WidgetConfig.usable_part(db.scalar(_CONFIG, {"id": bot.id})).reason_to_ignore(origin)

    def write(
        self, db: Connection, turn: Turn, place: Place, text: str, extras: Extras = PLAIN
    ) -> None:
        if turn.activity != self.type:
            db.execute(_ADD_POST, {"id": turn.id})
        super().write(db, turn, place, text)

    def conclude(self, turn: Turn, ending: Ending) -> Ending:
        ending = super().conclude(turn, ending)
        if turn.text and self.command_of(turn).action == "clear":
            mine = {"sender": turn.sender, "bot_id": turn.bot.id, "id": turn.id}

            def forget(db: Connection) -> None:
                db.execute(_FORGET, mine)

            return ending.writing(forget)
        return ending

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        parsed = WidgetConfig.parse(config)
        if not parsed.allowed_origins:
            yield '"Sites that may show it" is empty, so none can'
        if 7 * parsed.guest_daily_budget_usd >= bot.weekly_budget_usd:
            yield "the daily cap for all guests lets them spend the bot's whole week"

    def facts(self, db: Connection, bot_id: int) -> dict[str, str]:
        script, name = f"{public_url()}/static/widget.js", db.scalar(_USERNAME, {"id": bot_id})
        return {"tag for your pages": f'<script src="{script}" data-bot="{name}" async></script>'}
