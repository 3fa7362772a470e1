"""A bot's language, for what is said in its name outside one of its turns."""

from contextlib import AbstractContextManager

from sqlalchemy import Connection, text

from botworker.core.language import speaking

_LANGUAGE = text("SELECT settings ->> 'language' FROM botworker.bot_settings WHERE bot_id = :id")


def speaking_as(db: Connection, bot_id: int) -> AbstractContextManager[None]:
    return speaking(db.scalar(_LANGUAGE, {"id": bot_id}))
