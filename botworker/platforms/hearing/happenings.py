"""What a connection reports besides messages: edits, deletions, joins, reactions and buttons.

Events are as in `inbound`. Each method drops at once what nobody wants, so a connection need not
ask. In a reaction or a press, `reply_to` is the message that it belongs to.
"""

import asyncio
import json
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection as Database
from sqlalchemy import text

from botworker.core.event import Kind
from botworker.platforms.config import Account
from botworker.platforms.hearing import orders, store
from botworker.platforms.hearing.admission import is_past, reason_not_to_hear
from botworker.platforms.inbound import Quote, cleaned, store_message
from botworker.platforms.platform import Connection
from botworker.staff import commands

Payload = Mapping[str, Any]

_NOBODY = {"user_id": "", "username": "", "is_dm": False}
_REACTIONS = (Kind.REACTION, Kind.REACTION_REMOVED)

_ADD_REACTION = text("""
    INSERT INTO botworker.reactions (platform, bot_id, key, person, event)
    VALUES (:platform, :bot_id, :key, :person, CAST(:event AS jsonb)) ON CONFLICT DO NOTHING
""")
_DROP_REACTION = text("""
    DELETE FROM botworker.reactions WHERE (platform, bot_id, key) = (:platform, :bot_id, :key)
    RETURNING event
""")


class Happenings:
    def __init__(self, connection: Connection, *, has_buttons: bool) -> None:
        self._connection, self._inbound = connection, connection.inbound
        self._has_buttons = has_buttons

    @property
    def _account(self) -> Account:
        return self._connection.account

    def edited(self, event: Payload, words: str, sent_at: datetime | None) -> None:
        """`event` is as that of the message itself."""
        self._inbound.notice(self._account, Kind.EDIT, event, words, sent_at)

    def deleted(self, where: Payload, ids: Iterable[str]) -> None:
        """`where` has `channel_id`, and those of the wider places."""
        for id in ids:
            self._inbound.notice(self._account, Kind.DELETION, {**where, **_NOBODY, "id": id})

    def solved(self, where: Payload) -> None:
        event = {**where, **_NOBODY, "id": where["channel_id"]}
        self._inbound.notice(self._account, Kind.SOLVED, event)

    def joined(
        self,
        event: Payload,
        at: datetime | None,
        *,
        covers: Callable[[str], bool] | None = None,
        also_known_as: Iterable[str] = (),
    ) -> None:
        """Someone has entered `channel_id`. Only their first time is a join.

        `covers` says which other channels they have thereby entered, as in a server.
        """
        account, place, user = self._account, event["channel_id"], event["user_id"]
        channels = self._greeting_in(place, covers)
        if not channels or account.config.reason_to_block(event):
            return
        names, join = {user, *also_known_as}, cleaned({**event, "id": user, "kind": Kind.JOIN})
        joins = [store.Noticed(account, join | {"channel_id": id}, "", at) for id in channels]

        def write(db: Database) -> None:
            is_heard = not is_past(db, f"{account.platform}:{user}", at) and any(
                not reason_not_to_hear(
                    db, account.platform, account.bot_id, account.config, j.event
                )
                for j in joins
            )
            if is_heard and store.meet(db, account, place, names) == len(names):
                self._inbound.membership(account, user, dict.fromkeys(channels, True))(db)
                store.write(db, joins)

        self._inbound.add(write)

    def seen(
        self, place_id: str, user_ids: Iterable[str], covers: Callable[[str], bool] | None = None
    ) -> None:
        """They are or were in the place, so it is no join when they enter it again."""
        account, ids = self._account, cleaned(list(user_ids))
        if self._greeting_in(place_id, covers):
            self._inbound.add(lambda db: store.meet(db, account, place_id, ids))

    def _greeting_in(self, place_id: str, covers: Callable[[str], bool] | None) -> list[str]:
        wanted = {
            one.place.channel or "" for one in self._account.interests if Kind.JOIN in one.kinds
        }
        return [id for id in sorted(wanted) if id == place_id or (covers and covers(id))]

    def minds(self, event: Payload) -> bool:
        """Whether a reaction may matter, and so is worth asking the platform about."""
        emoji = commands.plain_emoji(event["emoji"])
        return (
            emoji in commands.ON_REACTION
            or emoji in commands.ON_REACTION_TO_BOT
            or (bool(commands.HANDLERS) and not self._has_buttons)
            or any(self._account.wants(event, kind) for kind in _REACTIONS)
        )

    def needs_text_for(self, event: Payload) -> bool:
        """Whether a reaction is a command about the words of the message."""
        return commands.plain_emoji(event["emoji"]) in commands.ON_REACTION

    def reacted(
        self, key: str, event: Payload, about: Quote | None = None, at: datetime | None = None
    ) -> None:
        """`key` is what `unreacted` is given when it is taken back."""
        account = self._account
        reaction = cleaned({**event, "emoji": commands.plain_emoji(event["emoji"])[:100]})
        row = {"platform": account.platform, "bot_id": account.bot_id, "key": cleaned(key)}
        row["person"] = person = f"{account.platform}:{event['user_id']}"

        def write(db: Database) -> None:
            order = orders.in_reaction(db, account, reaction, may_choose=not self._has_buttons)
            if not (order or any(account.wants(reaction, kind) for kind in _REACTIONS)):
                return
            if is_past(db, person, at) or not _is_heard(db, account, reaction):
                return
            kept = json.dumps(reaction | {"order": order})
            if db.execute(_ADD_REACTION, row | {"event": kept}).rowcount:
                _pass_on(db, account, reaction, Kind.REACTION, order, about)

        if self.minds(event):
            self._inbound.add(write)

    def unreacted(self, key: str) -> None:
        account = self._account
        row = {"platform": account.platform, "bot_id": account.bot_id, "key": cleaned(key)}

        def write(db: Database) -> None:
            if (event := db.scalar(_DROP_REACTION, row)) and _is_heard(db, account, event):
                order = event.pop("order") or {}
                removal = order | {"is_removal": True} if order.get("can_be_removed") else None
                event["id"] += ":removed"
                _pass_on(db, account, event, Kind.REACTION_REMOVED, removal, None)

        if commands.HANDLERS or account.interests:
            self._inbound.add(write)

    def pressed(self, event: Payload, token: str, after: asyncio.Task[None] | None = None) -> None:
        """`event` has the button's data as `button`. Its answer is given the `token`."""
        account, press = self._account, cleaned({**event, "kind": Kind.BUTTON})

        def write(db: Database) -> None:
            order = orders.in_press(db, account, press)
            store_message(db, account, press | {"order": order}, "", reply_token=token)

        self._inbound.add(write, after)


def _is_heard(db: Database, account: Account, event: Payload) -> bool:
    return not reason_not_to_hear(db, account.platform, account.bot_id, account.config, event)


def _pass_on(
    db: Database,
    account: Account,
    event: dict[str, Any],
    kind: Kind,
    order: orders.Order | None,
    about: Quote | None,
) -> None:
    noticed = store.Noticed(account, event | {"kind": kind})
    if order:
        store_message(db, account, {**noticed.event, "order": order}, "", quote=about)
    if account.wants(event, kind):
        store.write(db, [noticed])
