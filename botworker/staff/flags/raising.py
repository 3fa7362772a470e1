"""Recording a flagged message, grouping repeats, and telling the staff."""

import hashlib
import time
from dataclasses import dataclass

from sqlalchemy import Connection, text

from botworker.core.event import LOCAL, Choice, Place
from botworker.core.language import N_, tr
from botworker.staff.approvals.arguments import code_span
from botworker.staff.flags.rules import undisguised
from botworker.staff.place import staff_place_of, tell_staff
from config.settings import public_url

KEPT_CHARS, SHOWN_CHARS = 4000, 200
MOST_POSTS, WINDOW_SECONDS = 10, 600
MILESTONES = (10, 100, 1000)

MATCHED = N_("The rule {rule} matched a message from {person} in {place}:")
MATCHED_EDIT = N_("The rule {rule} matched a message that {person} has edited in {place}:")
UNSURE = N_("The rule {rule} gave no verdict on a message from {person} in {place}:")
ELSEWHERE = N_("The rule {rule} has flagged a message on another platform. Read it at <{link}>")
LINK = N_("The message: <{link}>")
NUMBERED = N_("Flag {id}. {report}")
GROWN = N_("Flag {id} ({rule}) now has {count} messages. They are listed at <{link}>")
TOO_MANY = N_("More messages are being flagged than I can post here. They are all at <{link}>")
RIGHT, WRONG = N_("Right"), N_("Wrong")

_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.flags'), :bot_id)")
_OURS = "bot_id = :bot_id AND is_rehearsal = :is_rehearsal"
# After a flag was marked right, a repeat is news. After wrong, the same words are not.
# Messages with no verdict go together, so that a model which never gives one makes a single flag.
_GROUP = text(f"""
    SELECT id FROM botworker.flags f JOIN botworker.flagged_messages ON flag_id = id
    WHERE {_OURS} AND rule = :rule AND is_unsure = :is_unsure AND (
        (place, message_id) = (:place, :message_id) AND (is_right IS NULL OR digest = :digest)
        OR last_at > now() - interval '1 hour' AND (
            digest = :digest AND is_right IS NOT TRUE
            OR is_right IS NULL AND (person = :person OR is_unsure)
        )
    )
    ORDER BY (place, message_id) <> (:place, :message_id), id DESC LIMIT 1
""")
_OPEN = text("""
    INSERT INTO botworker.flags (bot_id, rule, is_unsure, is_rehearsal)
    VALUES (:bot_id, :rule, :is_unsure, :is_rehearsal) RETURNING id
""")
_ADD = text("""
    WITH touched AS (UPDATE botworker.flags SET last_at = now() WHERE id = :id)
    INSERT INTO botworker.flagged_messages
        (flag_id, place, message_id, place_name, person, username, link, text, digest, is_edit)
    VALUES (:id, :place, :message_id, :place_name, :person, :username, :link, :words, :digest,
        :is_edit)
    ON CONFLICT (flag_id, place, message_id) DO UPDATE
    SET text = excluded.text, digest = excluded.digest, is_edit = excluded.is_edit
""")
_SIZE = text("SELECT count(*) FROM botworker.flagged_messages WHERE flag_id = :id")
_LATELY = text(f"""
    SELECT count(*) FROM botworker.flags
    WHERE {_OURS} AND rule = :rule AND created_at > now() - interval '{WINDOW_SECONDS} seconds'
""")


@dataclass(frozen=True)
class Hit:
    """A message, and the rule for which it is flagged."""

    bot_id: int
    rule: str
    is_unsure: bool
    is_rehearsal: bool
    place: str
    place_name: str
    message_id: str
    person: str
    username: str
    link: str | None
    words: str
    is_edit: bool

    def report(self, staff: Place | None) -> str:
        """As code, a scam's address is no link and its mentions alert nobody."""
        is_public = bool(staff and staff.platform == LOCAL and not staff.is_dm)
        if is_public and Place.parse(self.place).platform != LOCAL:
            # Every member of the web chat can read its rooms, but not every channel elsewhere.
            page = f"{public_url()}/admin/flags"
            return tr(ELSEWHERE, rule=code_span(self.rule), link=page)
        sentence = UNSURE if self.is_unsure else MATCHED_EDIT if self.is_edit else MATCHED
        heading = tr(
            sentence,
            rule=code_span(self.rule),
            person=code_span(f"{self.username} ({self.person})"),
            place=code_span(self.place_name),
        )
        excerpt = self.words[:SHOWN_CHARS] + ("…" if self.words[SHOWN_CHARS:] else "")
        link = [tr(LINK, link=self.link)] if self.link else []
        return "\n".join([heading, code_span(excerpt), *link])

    @property
    def values(self) -> dict[str, object]:
        gist = " ".join(undisguised(self.words).casefold().split())
        digest = hashlib.sha256(gist.encode()).hexdigest()
        return vars(self) | {"digest": digest, "words": self.words[:KEPT_CHARS]}


def repeated_flag(db: Connection, hit: Hit) -> int | None:
    found: int | None = db.scalar(_GROUP, hit.values)
    return found


def record(db: Connection, hit: Hit) -> None:
    """Call it in the transaction that ends the turn."""
    db.execute(_LOCK, hit.values)
    known = repeated_flag(db, hit)
    id = known or db.scalar(_OPEN, hit.values)
    db.execute(_ADD, hit.values | {"id": id})
    if hit.is_rehearsal:
        return
    page, why = f"{public_url()}/admin/flags", f"it told the staff of flag {id}"
    if known:
        if (count := db.scalar(_SIZE, {"id": id})) in MILESTONES:
            link = f"{page}/{id}"
            words = tr(GROWN, id=id, rule=code_span(hit.rule), count=count, link=link)
            tell_staff(db, hit.bot_id, words, key=f"flag:{id}:{count}", why=why)
    elif db.scalar(_LATELY, hit.values) > MOST_POSTS:
        key = f"flags:{int(time.time()) // WINDOW_SECONDS}"
        tell_staff(db, hit.bot_id, tr(TOO_MANY, link=page), key=key, why="a flood of flags")
    else:
        choices = [Choice(tr(RIGHT), "right", id, "✅"), Choice(tr(WRONG), "wrong", id, "❌")]
        report = hit.report(staff_place_of(db, hit.bot_id))
        words, key = tr(NUMBERED, id=id, report=report), f"flag:{id}"
        tell_staff(db, hit.bot_id, words, key=key, why=why, choices=choices, about=hit.person)
