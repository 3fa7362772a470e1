"""The people whom no bot of this site answers unasked.

Only a digest of each is kept, so the wish can outlast the erasure of everything else about them.
"""

from sqlalchemy import Connection, text

from botworker.core.event import Choice, Person
from botworker.core.language import N_, tr
from botworker.staff.commands import StaffCommand

OFFER = N_("Don't answer me unasked")
OPTED_OUT = N_(
    "From now on I answer you only when you write to me. To undo this, send me `!optin`."
)
OPTED_IN = N_("I may answer your questions again when nobody else does.")

_THEIRS = "digest = botworker.digest_of(:person)"
_HAS = text(f"SELECT true FROM botworker.opt_outs WHERE {_THEIRS}")
_REMOVE = text(f"DELETE FROM botworker.opt_outs WHERE {_THEIRS}")
_ADD = text("""
    INSERT INTO botworker.opt_outs VALUES (botworker.digest_of(:person)) ON CONFLICT DO NOTHING
""")
# They would otherwise be told when one of those gaps is filled.
_FORGET_WAY_BACK = text("""
    UPDATE botworker.knowledge_gaps SET activity = NULL, event = NULL WHERE person = :person
        AND turn_id IN (SELECT turn_id FROM botworker.open_questions WHERE person = :person)
""")


def choice() -> Choice:
    """It has no subject, since it is about whoever takes it."""
    return Choice(tr(OFFER), "optout", 0, "🔕")


def has_opted_out(db: Connection, person: Person) -> bool:
    return bool(db.scalar(_HAS, {"person": str(person)}))


def opt_out(db: Connection, command: StaffCommand) -> str:
    for statement in (_ADD, _FORGET_WAY_BACK):
        db.execute(statement, {"person": str(command.person)})
    return tr(OPTED_OUT)


def opt_in(db: Connection, command: StaffCommand) -> str:
    db.execute(_REMOVE, {"person": str(command.person)})
    return tr(OPTED_IN)
