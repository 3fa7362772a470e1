"""Comparing what a source gives now with what it gave, so that an outage takes nothing away.

A document that cannot be read, or that went with most of its source, stays in the base. It is
marked as missing until it returns or the operator lets it go.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from botworker.knowledge.bases.sources import Fetched, Trouble

Row = dict[str, Any]
Documents = dict[str, Row]
"""Rows of `knowledge_documents`, by name."""

# A page that shrinks below this share, and loses most of its passages, is a notice in its place.
STUB_SHARE = 0.25

_ABSENT = "the source no longer has it"


def merged(
    old: Documents, found: Documents, files: Mapping[str, Fetched], *, may_lose_most: bool
) -> tuple[Documents, str | None]:
    """The documents to store, and what the operator is to be told. `files` gave `found`."""
    had = {name: row | {"missing_because": None} for name, row in old.items() if row["chunks"]}
    passages = {passage for row in found.values() for passage in _passages(row)}
    # A document whose text is still there has only been edited or renamed.
    absent = {name for name, row in had.items() if not _is_mostly_in(row, passages)}
    new, problems = dict(found), []
    for name, file in files.items():
        if not (why := found[name]["skipped_because"]) or file.trouble is Trouble.GONE:
            continue
        if file.trouble is Trouble.NOT_ASKED:
            new[name] = had.get(name, found[name])
        elif name in absent or file.trouble is Trouble.OUTAGE:
            problems.append(f"{name} could not be read: {why}")
            if name in had:
                new[name] = had[name] | {"missing_because": why}

    copies = Counter(_passages(row) for row in found.values())
    replaced = {
        name: had[name] | {"missing_because": "another page is served in its place"}
        for name in absent & found.keys()
        if found[name]["chunks"] and _stands_in(had[name], found[name], files[name], copies)
    }
    removed = {
        name: had[name] | {"missing_because": found.get(name, {}).get("skipped_because") or _ABSENT}
        for name in absent
        if not new.get(name, {}).get("chunks")
    }
    if 2 * len(lost := replaced | removed) > len(had) and not may_lose_most:
        unreadable = {name: row for name, row in new.items() if row["missing_because"]}
        problem = f"{len(lost):,} of its {len(had):,} documents would be removed"
        return old | had | unreadable | lost, problem
    if not problems:
        return new, None
    more = f" (and {len(problems) - 1:,} more)" if len(problems) > 1 else ""
    return new | replaced, problems[0] + more


def _stands_in(old: Row, new: Row, file: Fetched, copies: Counter[tuple[str, ...]]) -> bool:
    """Whether what now has a document's name looks like a maintenance page, and not an edit."""
    if file.suffix != ".html":
        return False
    is_stub = len("".join(_passages(new))) < STUB_SHARE * len("".join(_passages(old)))
    return is_stub or file.is_catch_all or new["url"] != old["url"] or copies[_passages(new)] > 1


def _is_mostly_in(row: Row, passages: set[str]) -> bool:
    own = _passages(row)
    return 2 * sum(passage in passages for passage in own) > len(own)


def _passages(row: Row) -> tuple[str, ...]:
    return tuple(chunk["content"] for chunk in row["chunks"])
