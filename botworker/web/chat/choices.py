"""The buttons below a bot's post."""

from dataclasses import replace
from uuid import uuid4

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.activities import offers
from botworker.bots.languages import speaking_as
from botworker.bots.store import get_bot
from botworker.core.bot import bot_in
from botworker.core.chat import ChatMessage
from botworker.core.errors import BotworkerError, NotFound
from botworker.core.language import tr
from botworker.core.registry import chats_by_type
from botworker.staff import commands
from botworker.staff.command_turns import NO_LONGER_OFFERED
from botworker.staff.commands import How, StaffCommand

OF_MESSAGE = """nullif(coalesce((
    SELECT CASE WHEN botworker.is_on_offer(choices) IS FALSE THEN 'null' ELSE choices END
    FROM botworker.offers JOIN botworker.turns t ON t.id = turn_id WHERE t.reply_id = m.id LIMIT 1
), '[]'), 'null')"""
"""For a query that has the chat message as `m`. It is NULL once the choices are settled."""

_POST = text("""
    SELECT t.id AS turn_id, m.room_id, m.from_user_id, m.body, u.username
    FROM chat_messages m JOIN botworker.turns t ON t.reply_id = m.id
    JOIN users u ON u.id = m.from_user_id
    WHERE m.id = :message_id AND (m.to_user_id = :user_id
        OR (SELECT is_active FROM chat_rooms WHERE id = m.room_id))
""")


class Press(BaseModel):
    message_id: int = Field(ge=1, lt=2**31)
    command: str = Field(max_length=100, description="That of one of the message's `choices`.")
    subject: int
    text: str = Field("", max_length=2000, description="Such as the reason for a no.")


class Pressed(BaseModel):
    answer: str | None = Field(description="What the bot says to you alone, also if it refuses.")


def press(db: Connection, user_id: int, given: Press) -> Pressed:
    """Call it in a transaction."""
    post = db.execute(_POST, {"message_id": given.message_id, "user_id": user_id}).first()
    offered = offers.choices_of(db, post.turn_id) if post else []
    if not post or (given.command, given.subject) not in [(c.command, c.subject) for c in offered]:
        raise NotFound(tr(NO_LONGER_OFFERED))
    bot, chat = bot_in(get_bot(db, post.username))[0], chats_by_type()["local_chat"]
    where = {"message_id": given.message_id, "room_id": post.room_id, "to_user_id": bot.user_id}
    event = chat.event_of(where | {"from_user_id": user_id})
    if chat.reason_not_to_hear(db, bot, event):
        raise BotworkerError(tr("This bot takes no commands from you here."))
    person, key = chat.person_in(db, bot, event), f"local:{uuid4()}"
    command = replace(
        StaffCommand(given.command, bot, person, event.place, key, given.subject, given.text),
        how=How.BUTTON,
        about=ChatMessage(given.message_id, post.from_user_id, post.username, post.body),
        about_id=event.message_id,
        about_link=event.link,
        turn_id=post.turn_id,
    )
    with speaking_as(db, bot.id):
        return Pressed(answer=commands.run(db, command) or tr(commands.DONE))
