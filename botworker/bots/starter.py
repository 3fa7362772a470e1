"""The bots that a new stand-alone installation begins with."""

from importlib.resources import files
from pathlib import Path

from sqlalchemy import Connection, text

from botworker.bots.files import read_bots
from botworker.bots.store import create_bot

# Only once, so that a removed starter bot stays removed, and never on someone's board.
_FIRST_TIME = text("""
    UPDATE botworker.installation SET seeded = true
    WHERE owns_chat_tables AND NOT seeded RETURNING true
""")


def seed_starter_bots(db: Connection) -> None:
    if db.scalar(_FIRST_TIME):
        for file in sorted(Path(str(files("config"))).glob("bots/*/bot.yaml")):
            for fields in read_bots(file):
                create_bot(db, fields)
