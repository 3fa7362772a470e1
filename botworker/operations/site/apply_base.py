"""Making one knowledge base match its files: its settings, sources, uploads and saved answers."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, text

from botworker.bots.masking import scrubbed
from botworker.knowledge.answers import store as answers
from botworker.knowledge.bases import store
from botworker.knowledge.bases.locations import check_location
from botworker.operations.site import description
from botworker.operations.site.changes import Changes, blaming, check_unique, quoted
from botworker.operations.site.folder import File
from botworker.operations.site.shapes import BaseFile

_NO_PAYER = text("UPDATE botworker.knowledge_bases SET paid_by = NULL WHERE id = :id")


def apply_base(
    db: Connection,
    file: File,
    name: str,
    wanted: BaseFile,
    uploads: dict[str, Path],
    changes: Changes,
) -> None:
    base = _apply_settings(db, name, wanted, changes)
    _apply_sources(db, file, base, wanted, changes)
    _apply_uploads(db, base, uploads, changes)
    _apply_answers(db, base, wanted, changes)


def _apply_settings(db: Connection, name: str, wanted: BaseFile, changes: Changes) -> store.Base:
    settings = wanted.model_dump(include={"model", "paid_by", "refresh_hours"}, exclude_none=True)
    if name not in store.base_names(db):
        changes.add(f"knowledge base {name}")
        return store.create_base(db, store.NewBase(name=name, **settings))
    base = store.get_base(db, name)
    before = description.base_settings(base)
    if base.paid_by and base.paid_by.lower() == (wanted.paid_by or "").lower():
        settings["paid_by"] = base.paid_by
    if settings != before:
        db.execute(_NO_PAYER, {"id": base.id})
        base = store.change_base(db, name, store.BaseChanges(**settings))
        if (after := description.base_settings(base)) != before:
            changes.change(f"knowledge base {name}", before, after)
    return base


def _apply_sources(
    db: Connection, file: File, base: store.Base, wanted: BaseFile, changes: Changes
) -> None:
    def named(kind: str, location: str) -> str:
        return f"{kind} source {scrubbed(location, location)} of {base.name}"

    keys: list[tuple[str, str]] = []
    for index, new in enumerate(wanted.sources):
        with blaming(file, "sources", index):
            keys.append((new.kind, check_location(new.kind, new.location.strip(), new.base_url)))
    check_unique(keys, "sources")
    stored: dict[tuple[str, str], store.Source] = {
        (one.kind, one.location): one for one in base.sources if one.kind != "uploads"
    }
    for key, new in zip(keys, wanted.sources, strict=True):
        if (old := stored.pop(key, None)) and old.base_url == new.base_url:
            continue
        store.add_source(db, base.name, new)
        if old:
            before, after = ({"sources": [description.source_entry(one)]} for one in (old, new))
            changes.change(named(*key), before, after)
        else:
            changes.add(named(*key))
    for key, old in stored.items():
        if changes.removes(named(*key)):
            store.remove_source(db, base.name, old.id)


def _apply_uploads(
    db: Connection, base: store.Base, uploads: dict[str, Path], changes: Changes
) -> None:
    stored = description.upload_digests(db, base)
    for name in (name for name in stored if name not in uploads):
        if changes.removes(f"upload {name} of {base.name}"):
            store.remove_upload(db, base.name, name)
    for name, path in uploads.items():
        if sha256(content := path.read_bytes()).digest() == stored.get(name):
            continue
        store.upload(db, base.name, name, content)
        if name in stored:
            changes.change(f"upload {name} of {base.name}", {}, {})
        else:
            changes.add(f"upload {name} of {base.name}")


def _apply_answers(db: Connection, base: store.Base, wanted: BaseFile, changes: Changes) -> None:
    """An answer is known by its question, or by its text if the files have no question for it."""

    def named(entry: dict[str, Any]) -> str:
        return f"saved answer {quoted(entry.get('question') or entry['answer'])} of {base.name}"

    check_unique(
        [(one.question or "").lower() or n for n, one in enumerate(wanted.answers)], "answers"
    )
    left = {row.id: row for row in description.answers_of(db, base)}
    by_question = {row.question.lower(): row for row in left.values() if row.question}
    by_text: dict[str, list[Any]] = {}
    for row in sorted(left.values(), key=lambda row: bool(row.question) and not row.is_private):
        by_text.setdefault(row.answer, []).append(row)
    pairs = [
        (new, left.pop(getattr(by_question.get((new.question or "").lower()), "id", None), None))
        for new in wanted.answers
    ]
    added = []
    for new, old in pairs:
        if old is None:
            # The same text under a first question is still that answer, with its author.
            alike = (row for row in by_text.get(new.answer, ()) if row.id in left)
            old = next(
                (r for r in alike if not (new.question and r.question and not r.is_private)), None
            )
            if old is None:
                added.append(new)
                continue
            del left[old.id]
        if (old.question, old.answer) != (new.question or old.question, new.answer):
            answers.change_answer(db, base.name, old.id, answers.Changes(**vars(new)))
            changes.change(named(vars(new)), description.answer_entry(old), vars(new))
    for old in left.values():
        if changes.removes(named(description.answer_entry(old))):
            answers.remove_answer(db, base.name, old.id)
    for new in added:
        if new.question:
            draft = answers.add_draft(db, base.name, answers.Words(**vars(new)), answers.Credit())
            answers.keep_draft(db, base.name, draft)
        else:
            answers.add_without_question(db, base.name, new.answer)
        changes.add(named(vars(new)))
