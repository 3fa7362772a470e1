"""Which bots answer from a knowledge base."""

from sqlalchemy import Connection

from botworker.bots.store import Record, list_bots


def bots_using(db: Connection, base: str) -> list[Record]:
    return [bot for bot in list_bots(db) if bot["knowledge"] == base]


def deletion_question(db: Connection, base: str) -> str:
    question = f"Delete {base} with its uploads and saved answers?"
    if names := ", ".join(f"@{bot['username']}" for bot in bots_using(db, base)):
        return f"{question} {names} will then answer without it."
    return question
