"""Markdown as lines for IRC, and members' lines as plain text."""

import re
from collections.abc import Collection, Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from botworker.core.language import trn
from botworker.platforms.irc.config import folded
from botworker.platforms.markdown import as_people_write
from botworker.platforms.splitting import split_message

MAX_LINES = 40
MAX_PINGS = 2

_BOLD, _ITALIC = "\x02", "\x1d"
_CODES = {"strong": _BOLD, "em": _ITALIC, **{f"h{n}": _BOLD for n in range(1, 7)}}
_LINE_ENDS = {"softbreak", "hardbreak", "paragraph_close", "heading_close", "list_item_close"}
# A line break would start a command, and 0x01 a request to the reader's client.
_UNSAFE = re.compile(r"[\x00\x01\x03-\x1c\x1e\x1f\x7f]")
_FORMATTING = re.compile(r"\x03(\d\d?(,\d\d?)?)?|[\x00-\x1f]")
_NICK = re.compile(r"[\w\[\]\\`^{|}-]{2,}")

_parser = MarkdownIt("commonmark", {"html": False}).enable("strikethrough").use(as_people_write)


def lines_of(markdown: str, max_bytes: int) -> list[str]:
    text = "".join(_written(_parser.parse(markdown[:50_000]))).expandtabs(4)
    # Not `splitlines`, which takes the code for italics as the end of a line.
    whole = (safe_line(line).rstrip() for line in text.split("\n"))
    # Backticks are hidden from the splitter, which would add lines to close a code block.
    pieces = (split_message(line.replace("`", "\0"), max_bytes, "utf-8") for line in whole)
    lines = [piece.replace("\0", "`").rstrip() for line in pieces for piece in line]
    if len(lines) > MAX_LINES:
        notice = trn(
            "(The rest is too long for IRC: {count} more line.)",
            "(The rest is too long for IRC: {count} more lines.)",
            len(lines) - MAX_LINES + 1,
        )
        return [*lines[: MAX_LINES - 1], notice]
    return lines or [safe_line(markdown)[:50].strip() or "…"]


def safe_line(text: str) -> str:
    return _UNSAFE.sub("", text)


def plain(line: str) -> str:
    return _FORMATTING.sub("", line)


def nicks_in(line: str) -> list[str]:
    """The words that could be nicks."""
    return _NICK.findall(line)


def without_mass_pings(line: str, present: Collection[str], *, allowed: int = MAX_PINGS) -> str:
    """A client alerts its user to their nick. An invisible space inside it stops that."""
    present = set(map(folded, present))
    if len({folded(word) for word in _NICK.findall(line)} & present) <= allowed:
        return line
    return _NICK.sub(
        lambda at: f"{at[0][0]}\u200b{at[0][1:]}" if folded(at[0]) in present else at[0], line
    )


def _written(tokens: list[Token]) -> Iterator[str]:
    address = ""
    for token in tokens:
        if token.type == "link_open":
            address = str(token.attrs["href"]) if token.markup != "autolink" else ""
        elif token.type == "link_close":
            yield f" ({address})" if address else ""
        elif token.type == "list_item_open":
            yield f"{token.info}. " if token.info else "- "
        elif token.children is not None:
            yield from _written(token.children)
        else:
            yield _CODES.get(token.tag) or token.content
        if token.type in _LINE_ENDS:
            yield "\n"
