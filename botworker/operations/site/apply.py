"""Making a site match its files. A diff is an apply that is rolled back, so both refuse alike."""

import os
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, text

from botworker.accounts import rooms
from botworker.accounts.names import is_standalone, room_named, system_user
from botworker.bots import store
from botworker.bots.directory import Directory
from botworker.bots.spec import check_shape, parse_spec
from botworker.core.errors import Invalid
from botworker.core.stored_config import parse_config
from botworker.knowledge.bases.store import base_names, delete_base, list_bases
from botworker.knowledge.bases.uploads import check_replacement
from botworker.middleware.entries import short_name
from botworker.operations.site import description
from botworker.operations.site.apply_base import apply_base
from botworker.operations.site.apply_bot import apply_bot
from botworker.operations.site.changes import Change, Changes, blaming, check_unique
from botworker.operations.site.folder import File, Folder
from botworker.operations.site.secrets import PREFIX, Secrets, mask_key
from botworker.operations.site.shapes import BaseFile, Document, Room, SiteFile
from botworker.operations.site.variables import expanded

_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.site'))")
_CHANGE_ROOM = text("""
    UPDATE chat_rooms SET name = :name, description = nullif(:description, ''), is_active = :is_open
    WHERE id = :id
""")


def check_uploads(db: Connection, folder: Folder) -> None:
    """Before the transaction, since reading a long PDF takes minutes."""
    for base in list_bases(db):
        stored = description.upload_digests(db, base)
        for name, path in folder.uploads.get(base.name, {}).items():
            if name in stored and sha256(content := path.read_bytes()).digest() != stored[name]:
                with blaming(folder.bases[base.name]):
                    check_replacement(name, content)


def apply(db: Connection, folder: Folder, *, prune: bool) -> list[Change]:
    """Call it in a transaction. What already matches is not written."""
    db.execute(_LOCK)
    changes, now = Changes(prune, mask_key(db)), description.describe(db)

    def read(owner: str, file: File, stored: Mapping[str, Any] | None) -> Document:
        known = Secrets.of(owner, dict(stored or {}), changes.mask_key).values
        # A deployment may define a secret's variable and leave it empty. That must not erase it.
        given = {k: value for k, value in os.environ.items() if value or not k.startswith(PREFIX)}
        document: Document = expanded(file.document, known | given)
        check_shape(document, "a file")
        return document

    with blaming(folder.site):
        _apply_rooms(db, parse_config(SiteFile, read("", folder.site, None)).rooms, changes)
    bots = {}
    for name, file in folder.bots.items():
        with blaming(file):
            bots[name] = {"username": file.path.stem} | read(name, file, now.bots.get(name))
            _reserve_user(db, name, bots[name]["username"])
    directory = Directory.load(db)
    for name, file in folder.bots.items():
        with blaming(file):
            apply_bot(db, file, bots[name], directory, changes)
    for name in sorted(now.bots.keys() - bots.keys()):
        if changes.removes(f"bot @{name}, with its versions"):
            store.delete_bot(db, name)
    for name, file in folder.bases.items():
        with blaming(file):
            wanted = parse_config(BaseFile, read(f"base_{name}", file, now.bases.get(name)))
            apply_base(db, file, name, wanted, folder.uploads[name], changes)
    for name in sorted(now.bases.keys() - folder.bases.keys()):
        if changes.removes(f"knowledge base {name}, with its uploads and saved answers"):
            delete_base(db, name)
    bases = base_names(db)
    for name, file in folder.bots.items():
        with blaming(file):
            for path, base in _bases_of(store.get_bot(db, name)):
                if base.lower() not in bases:
                    raise Invalid({path: f"there is no knowledge base {base!r} in the files"})
    return changes.made


def _reserve_user(db: Connection, name: str, username: Any) -> None:
    """Before any bot is saved, since one may name another that comes later."""
    if str(username).lower() != name:
        raise Invalid({"username": f"the file of {username} must be named {username}.yaml"})
    if not store.find_bot(db, name):
        system_user(db, parse_spec({"username": username}).username)


def _apply_rooms(db: Connection, wanted: list[Room], changes: Changes) -> None:
    if not is_standalone(db):  # A board's rooms are its own. A bot that names a missing one fails.
        return
    check_unique([room.name.lower() for room in wanted], "rooms")
    stored = {room["name"].lower(): room for room in rooms.list_rooms(db)}
    for room in wanted:
        new = description.room_entry(vars(room) | {"is_active": room.is_open})
        if (old := stored.pop(room.name.lower(), None)) is None:
            rooms.create_room(db, room.name, room.description)
            rooms.set_open(db, room_named(db, room.name), room.is_open)
            changes.add(f"room {room.name}")
        elif description.room_entry(old) != new:
            db.execute(_CHANGE_ROOM, vars(room) | {"id": old["id"]})
            changes.change(f"room {room.name}", description.room_entry(old), new)
    for old in (old for old in stored.values() if old["is_active"]):
        if changes.removes(f"room {old['name']} (a removed room is closed, and its messages stay)"):
            rooms.set_open(db, old["id"], False)


def _bases_of(bot: store.Record) -> Iterator[tuple[str, str]]:
    if bot["knowledge"]:
        yield "knowledge", bot["knowledge"]
    configs = {
        f"activities.{k}.config_json.": r["config_json"] for k, r in bot["activities"].items()
    }
    for path, config in ({"": bot} | configs).items():
        steps = config.get("middleware") if isinstance(config, dict) else None
        for index, step in enumerate(steps if isinstance(steps, list) else ()):
            match step:
                case {"class": str(name), "config": {"base": str(base)}} if base:
                    if short_name(name) == "RagPromptInjectorMiddleware":
                        yield f"{path}middleware.{index}.config.base", base
