"""The events that activities want: putting them into the inbox, and keeping messages for a time."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.event import ChatEvent, Kind
from botworker.platforms.config import Account, event_of
from botworker.platforms.hearing.admission import is_past, without_person
from botworker.platforms.places.acceptance import refusal
from config.settings import settings

_OURS = "platform = :platform AND bot_id = :bot_id"
_KEEP = """
    INSERT INTO botworker.overheard AS old
        (platform, bot_id, key, channel_id, person, text, event, sent_at, expires_at)
    VALUES (:platform, :bot_id, :id, :channel_id, :person, :text, CAST(:event AS jsonb),
        least(CAST(:sent_at AS timestamptz), now()), now() + make_interval(secs => :seconds))
    ON CONFLICT (platform, bot_id, key)
"""
_ADD = database.Statement(f"{_KEEP} DO NOTHING RETURNING true")
# Not every platform checks that the editor is the author.
_EDIT = database.Statement(f"""{_KEEP} DO UPDATE
    SET text = excluded.text, expires_at = excluded.expires_at
    WHERE old.person = excluded.person AND old.text <> excluded.text RETURNING true
""")
_HAS = database.Statement(f"SELECT true FROM botworker.overheard WHERE {_OURS} AND key = :id")
_DELETE = database.Statement(f"DELETE FROM botworker.overheard WHERE {_OURS} AND key = :id")
_SOLVE = database.Statement(
    f"UPDATE botworker.overheard SET is_solved = true WHERE {_OURS} AND channel_id = :channel_id"
)
_SUBMIT = database.Statement(f"""
    INSERT INTO botworker.inbox (activity, key, payload, text)
    VALUES (:platform || '_chat', :key, CAST(:event AS jsonb), :text)
    RETURNING pg_notify('{database.CHANNEL}', '')
""")
_MEET = text("""
    INSERT INTO botworker.known_members (person, bot_id, place)
    SELECT DISTINCT unnest(CAST(:people AS text[])), :bot_id, :place ORDER BY 1
    ON CONFLICT DO NOTHING
""")
_ANCHOR = f"(SELECT id FROM botworker.overheard WHERE {_OURS} AND key = :key)"
_HERE = f"SELECT * FROM botworker.overheard WHERE {_OURS} AND channel_id = :channel_id"
_AROUND = text(f"""
    ({_HERE} AND id < {_ANCHOR} ORDER BY id DESC LIMIT :before)
    UNION ALL ({_HERE} AND id >= {_ANCHOR} ORDER BY id LIMIT :after + 1) ORDER BY id
""")


@dataclass(frozen=True)
class Noticed:
    account: Account
    event: Mapping[str, Any]
    """With its `kind`."""
    words: str = ""
    sent_at: datetime | None = None


def write(db: Connection, batch: Sequence[Noticed]) -> None:
    """A busy channel's lines come in batches, which ask only once whether it is accepted."""
    verdicts: dict[tuple[int, str, str], bool] = {}
    was_past = cache(lambda person, sent_at: is_past(db, person, sent_at))
    for one in batch:
        account, event = one.account, one.event
        place = account.bot_id, account.platform, event["channel_id"]
        if place not in verdicts:
            where = without_person(event)
            verdicts[place] = not refusal(db, account.platform, account.bot_id, where)
        person = f"{account.platform}:{event['user_id']}"
        is_admitted = verdicts[place] and not was_past(person, one.sent_at)
        _write(db, one, person, is_admitted=is_admitted)


def _write(db: Connection, one: Noticed, person: str, *, is_admitted: bool) -> None:
    account, event, kind = one.account, one.event, Kind(one.event["kind"])
    is_wanted = account.wants(event, kind)
    row = {"platform": account.platform, "bot_id": account.bot_id, "person": person}
    row |= {"id": event["id"], "channel_id": event["channel_id"], "sent_at": one.sent_at}
    row |= {"text": one.words[: 2 * settings().max_message_chars]}
    row |= {"event": json.dumps({**event, "bot_id": account.bot_id})}
    if kind is Kind.DELETION:
        _DELETE.all(db, row)
    elif kind is Kind.SOLVED:
        _SOLVE.all(db, row)
    elif kind in (Kind.MESSAGE, Kind.EDIT) and is_admitted:
        row["seconds"] = float(account.keeps_for(event))
        is_worth_keeping = is_wanted or kind is Kind.MESSAGE or _HAS.first(db, row)
        if not (is_worth_keeping and (_EDIT if kind is Kind.EDIT else _ADD).first(db, row)):
            return
    if is_wanted and is_admitted:
        # The same for each gateway that receives the event, and each time that it is delivered.
        what = f"{event['channel_id']} {event['id']} {one.words if kind is Kind.EDIT else ''}"
        key = f"{account.platform}:{kind}:{hashlib.sha256(what.encode()).hexdigest()[:32]}"
        _SUBMIT.all(db, row | {"key": key})


def meet(db: Connection, account: Account, place_id: str, user_ids: Iterable[str]) -> int:
    """Note that they have been in the place. Returns how many of them we had not seen there."""
    people = [f"{account.platform}:{id}" for id in user_ids]
    values = {"people": people, "bot_id": account.bot_id, "place": f"{account.platform}:{place_id}"}
    return db.execute(_MEET, values).rowcount


def around(
    db: Connection, platform: str, bot_id: int, channel_id: str, key: str, before: int, after: int
) -> list[ChatEvent]:
    values = {"platform": platform, "bot_id": bot_id, "channel_id": channel_id, "key": key}
    return [
        replace(
            event_of(platform, row.event, row.key, row.text),
            kind=Kind.MESSAGE,
            sent_at=row.sent_at,
            is_solved=row.is_solved,
        )
        for row in db.execute(_AROUND, values | {"before": before, "after": after})
    ]
