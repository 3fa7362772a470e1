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
    cleaned = ([" ".join(cell.split()) for cell in row] for row in rows)
    filled = [row for row in cleaned if any(row)]
    if not filled:
        return
    counts = [sum(map(bool, row)) for row in filled[:SAMPLE_ROWS]]
    # A header may leave its corner empty, so it need not be the fullest row.
    first = next(n for n, count in enumerate(counts) if count > max(counts) / 2)
    if first == 1 and not filled[0][0] and counts[0] + 1 == max(counts):
        first = 0
    yield from (Block(" ".join(filter(None, row))) for row in filled[:first])
    used = sorted({n for row in filled[first:] for n, cell in enumerate(row) if cell})
    header, *body = (
        _line(row[n] for n in used[: len(row)] if n < len(row)) for row in filled[first:]
    )
    yield Block("\n".join(body), header=f"{header}\n{_line(['---'] * len(used))}")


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


def _regular_rows(text: str, delimiter: str) -> int:
    """How many rows this delimiter gives the same width. `csv.Sniffer` fails on a title row."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        rows = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        widths.update(len(row) for row in islice(rows, SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0)


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
