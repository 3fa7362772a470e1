"""Rows of cells as a Markdown table, whose header each passage of it can repeat."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from botworker.core.errors import BotworkerError
from botworker.files.blocks import Block

SAMPLE_ROWS = 50

# In order of preference. Where commas are decimal signs, cells are parted by one of the others.
_DELIMITERS = "\t;,|"
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


def table_of(rows: Iterable[Sequence[str]]) -> Iterator[Block]:
    """Lines above the header, such as a title, become paragraphs."""
    cleaned = [[" ".join(cell.split()) for cell in row] for row in rows]
    if not any(map(any, cleaned)):
        return
    first = _header_in(cleaned)
    yield from (Block(" ".join(filter(None, row))) for row in cleaned[:first] if any(row))
    table = [row for row in cleaned[first:] if any(row)]
    used = sorted({n for row in table for n, cell in enumerate(row) if cell})
    table = [[row[n] for n in used[: len(row)] if n < len(row)] for row in table]
    table[0] += [""] * (len(used) - len(table[0]))
    table.insert(1, ["---"] * len(used))
    # Titles that span several columns have the columns' own names below them.
    has_names_below = len(table) > 3 and not all(table[0][1:]) and _are_names(table[2])
    lines, top = list(map(_line, table)), 3 if has_names_below else 2
    yield Block("\n".join(lines[top:]), header="\n".join(lines[:top]))


def read_csv(text: str) -> Iterator[Block]:
    if declared := _DECLARED_DELIMITER.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda one: _regular_rows(text, one))
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from table_of(rows)
    except csv.Error as error:
        raise BotworkerError(f"line {rows.line_num:,} cannot be read: {error}") from None


def _header_in(rows: list[list[str]]) -> int:
    """The first row that is about as full as those below it."""
    start = next(n for n, row in enumerate(rows) if any(row))
    sample = rows[start : start + SAMPLE_ROWS]
    counts = [sum(map(bool, row)) for row in sample]
    widest = max(counts)
    # Narrow rows with an empty one below them, such as a date of export, are not yet the table.
    after_gap = max(
        (n + 1 for n in range(min(counts.index(widest), 10)) if not counts[n]), default=0
    )
    return start + next(
        n
        for n in range(after_gap, len(sample))
        # A header may leave its corner empty.
        if counts[n] > widest / 2 or (counts[n] == widest - 1 > 0 and not sample[n][0])
    )


def _are_names(row: list[str]) -> bool:
    return all(cell[:1].isalpha() for cell in row[1:])


def _regular_rows(text: str, delimiter: str) -> int:
    """How many rows this delimiter gives the same width. `csv.Sniffer` fails on a title row."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        rows = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        widths.update(len(row) for row in islice(rows, SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0)


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
