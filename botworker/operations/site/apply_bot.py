"""Making one bot match its file: its settings, its accepted places and its test questions."""

from sqlalchemy import Connection, text

from botworker.bots import store
from botworker.bots.consequences import consequences
from botworker.bots.directory import Directory
from botworker.bots.references import with_ids
from botworker.core.stored_config import parse_config
from botworker.operations import questions
from botworker.operations.site import description
from botworker.operations.site.changes import Changes, blaming, quoted
from botworker.operations.site.folder import File
from botworker.operations.site.shapes import BotExtras, Document
from botworker.platforms.places.requests import forget, record_decision, spelled

_EXPECT = text("""
    UPDATE botworker.test_questions SET must_contain = CAST(:must_contain AS text[]),
        must_not_contain = CAST(:must_not_contain AS text[]) WHERE id = :id
""")


def apply_bot(
    db: Connection, file: File, document: Document, directory: Directory, changes: Changes
) -> None:
    fields = {key: value for key, value in document.items() if key not in BotExtras.model_fields}
    extras = parse_config(BotExtras, {key: document[key] for key in document.keys() - fields})
    _apply_settings(db, fields, directory, changes)
    bot = store.get_bot(db, str(fields["username"]))
    _apply_places(db, file, bot, extras, changes)
    _apply_tests(db, bot, extras, changes)


def _apply_settings(
    db: Connection, fields: Document, directory: Directory, changes: Changes
) -> None:
    saved = store.find_bot(db, username := str(fields["username"]))
    if saved is None:
        store.create_bot(db, with_ids(fields, directory))
        changes.add(f"bot @{username}")
        return
    before = description.settings_of(saved, directory)
    # Only the store knows what the file comes to, with its defaults filled in.
    with db.begin_nested() as attempt:
        store.apply_bot(db, with_ids(fields, directory, saved))
        after = description.settings_of(store.get_bot(db, username), directory)
        if after == before:
            attempt.rollback()
            return
    changes.change(f"bot @{username}", before, after, consequences(before, after))


def _apply_places(
    db: Connection, file: File, bot: store.Record, extras: BotExtras, changes: Changes
) -> None:
    stored = {one.place: one for one in description.places_of(db, bot)}
    for written, state in extras.accepted_places.items():
        with blaming(file, "accepted_places"):
            place = spelled(written)
        if (old := stored.pop(place, None)) and old.state == state:
            continue
        record_decision(db, [bot["id"]], place, allow=state == "allowed")
        if old:
            changes.change(f"place of @{bot['username']}", {place: old.state}, {place: state})
        else:
            changes.add(f"{state} place {place} of @{bot['username']}")
    for old in (old for old in stored.values() if not old.is_private):
        if changes.removes(f"{old.state} place {old.place} of @{bot['username']}"):
            forget(db, bot["id"], old.place)


def _apply_tests(db: Connection, bot: store.Record, extras: BotExtras, changes: Changes) -> None:
    def named(question: str) -> str:
        return f"test question {quoted(question)} of @{bot['username']}"

    stored = [one for one in description.tests_of(db, bot) if not one.is_private]
    # A question may be there twice, with other phrases, so exact matches are paired first.
    entry, unmatched, added = description.test_entry, [], []
    for test in extras.tests:
        if same := next((one for one in stored if entry(one) == entry(test)), None):
            stored.remove(same)
        else:
            unmatched.append(test)
    for test in unmatched:
        if old := next((one for one in stored if one.question == test.question), None):
            stored.remove(old)
            db.execute(_EXPECT, vars(test) | {"id": old.id})
            changes.change(named(test.question), entry(old), entry(test))
        else:
            added.append(test)
    for old in stored:
        if changes.removes(named(old.question)):
            questions.remove_question(db, bot["id"], old.id)
    for test in added:
        questions.add_question(db, bot["id"], test)
        changes.add(named(test.question))
