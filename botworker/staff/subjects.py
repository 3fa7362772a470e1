"""What the number in a command or a button stands for."""

from dataclasses import dataclass

from sqlalchemy import Connection, text


@dataclass(frozen=True)
class Kind:
    commands: tuple[str, ...]
    owner: str
    """SQL for the id of the bot that has the one with the number `:id`."""


def _owner_in(table: str) -> str:
    return f"SELECT bot_id FROM botworker.{table} WHERE id = :id"


KINDS = (
    Kind(("approve", "deny", "withdraw"), _owner_in("approvals")),
    Kind(("answer", "handback"), _owner_in("handovers")),
    Kind(("post", "edit", "drop"), _owner_in("open_questions")),
    Kind(("right", "wrong"), _owner_in("flags")),
    # Several bots can share the knowledge base that holds the draft.
    Kind(
        ("keep", "tell", "discard", "reword"),
        """SELECT bot_id FROM botworker.turns
        WHERE event_key = 'saving:' || CAST(:id AS bigint) AND activity = 'post'""",
    ),
)
_KIND_OF = {command: kind for kind in KINDS for command in kind.commands}


def owner_of(db: Connection, command: str, subject: int | None) -> int | None:
    """The bot whose request, handover, draft or flag it is. None if there is no such thing."""
    if not (subject and (kind := _KIND_OF.get(command))):
        return None
    owner: int | None = db.scalar(text(kind.owner), {"id": subject})
    return owner
