"""Reading a question's surroundings as they are now. Nobody else's words go further than this."""

from sqlalchemy import Connection, text

from botworker.accounts import names
from botworker.activities import overheard
from botworker.activities.chat import ChatActivity
from botworker.activities.chat_config import ChatConfig
from botworker.core.event import LOCAL, ChatEvent
from botworker.core.registry import chats_by_type
from botworker.core.turn import Turn
from botworker.open_questions import opt_outs, records
from botworker.open_questions.exchange import Exchange

GONE = "the message was deleted, or is no longer kept"
LINES_BEFORE = 30
MOST_LINES_AFTER = 20_000

_CHAT_CONFIG = text("""
    SELECT config_json FROM ai_bot_activities WHERE bot_id = :bot_id AND activity_type = :activity
""")
# On Discord, a thread that is started from a message is a channel with that message's id.
_HAS_THREAD = text("""
    SELECT true FROM botworker.overheard WHERE bot_id = :bot_id AND channel_id = :message_id
        AND platform = :platform AND person <> :person LIMIT 1
""")


def chat_of(turn: Turn) -> ChatActivity:
    return chats_by_type()[turn.event["via"]]


def chat_config(db: Connection, bot_id: int, chat: ChatActivity) -> ChatConfig:
    stored = db.scalar(_CHAT_CONFIG, {"bot_id": bot_id, "activity": chat.type})
    return chat.Config.usable_part(stored)


def look(db: Connection, turn: Turn, draft: str = "") -> Exchange | str:
    """The exchange if its question is open and the bot may answer it, or else why not."""
    event, chat = overheard.event_of(turn), chat_of(turn)
    if reason := chat.reason_not_to_hear(db, turn.bot, event):
        return reason
    allowed = getattr(chat_config(db, turn.bot.id, chat), "allowed_user_ids", ())
    if allowed and event.person.id not in allowed:
        return f"user {event.person.id} is not one of those whom the bot answers"
    if opt_outs.has_opted_out(db, event.person):
        return "the asker has opted out of unasked answers"
    if (exchange := _exchange(db, turn, event)) is None:
        return GONE
    if event.place.platform == LOCAL:
        # Here anything after an @ is listed, such as the name of a decorator.
        mentioned = (names.user_named(db, name) for name in exchange.asked.mentions[:10])
        if any(user and str(user.id) != event.person.id for user in mentioned):
            return "the question is put to a named person"
    elif event.message_id != event.place.channel and _has_own_thread(db, turn, event):
        return "a person has answered in a thread"
    if records.was_answered_by_another_bot(db, turn, event):
        return "another bot has answered"
    return exchange.why_closed(draft) or exchange


def _exchange(db: Connection, turn: Turn, event: ChatEvent) -> Exchange | None:
    before = overheard.around(turn, before=LINES_BEFORE, db=db)
    if not before:
        return None
    rest = before[-1:]
    while len(rest) < MOST_LINES_AFTER:
        page = overheard.around(turn, rest[-1].message_id, after=overheard.MOST_MESSAGES, db=db)
        if len(page) < 2:
            break
        rest += page[1:]
    return Exchange(before[:-1], rest[0], rest[1:])


def _has_own_thread(db: Connection, turn: Turn, event: ChatEvent) -> bool:
    values = {"bot_id": turn.bot.id, "message_id": event.message_id, "person": str(event.person)}
    return bool(db.scalar(_HAS_THREAD, values | {"platform": event.place.platform}))
