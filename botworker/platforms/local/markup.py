"""Markdown as HTML that is safe to put into a page.

A message is rendered on every read, and a few crafted lines can cost seconds or megabytes. So the
parser's work and its output are limited by the message's length. Past a limit, it is plain text.
"""

import re
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import reference

from botworker.platforms.markdown import as_people_write

# Short rows are padded to the header's width, so a few lines could make megabytes of table.
MAX_TABLE_CELLS = 5000
# Each limit is a base, plus an amount for each character of the message.
STEPS, STEPS_PER_CHAR = 2000, 0.25
HTML_CHARS, HTML_CHARS_PER_CHAR = 10_000, 10

_TIMES = re.compile(r"(?<=[0-9A-Za-z)])\*{1,2}(?=[0-9])")
_DEFINITION = re.compile(r"(\[[^\[\]\n]{1,200}\]): *<?(https?://|mailto:)")


class _TooComplex(Exception):
    pass


def _count_step(state: Any, *_: object) -> bool:
    """A rule that matches nothing. The parser tries it first, wherever it tries any."""
    state.env["steps_left"] -= 1
    # At its own limit of nesting, the parser would drop the rest of the message.
    if state.env["steps_left"] < 0 or state.level >= state.md.options.maxNesting - 2:
        raise _TooComplex
    return False


def _star_between_digits(state: Any, silent: bool) -> bool:
    """In 2*3*4 it is a multiplication, and no emphasis."""
    if state.src[state.pos] != "*" or not (found := _TIMES.match(state.src, state.pos)):
        return False
    state.pending += "" if silent else found[0]
    state.pos = found.end()
    return True


def _used_reference(state: Any, start: int, end: int, silent: bool) -> bool:
    """A line such as `[todo]: x` is text, unless the message uses it as a link."""
    label = _DEFINITION.match(state.src, state.bMarks[start] + state.tShift[start])
    is_used = label and state.src.lower().count(label[1].lower()) > 1
    return bool(is_used) and reference(state, start, end, silent)


def _parser(*extras: str) -> MarkdownIt:
    # No images: a prompt could make a model leak a conversation through an image's address.
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(extras).disable("image")
    everywhere = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "count", _count_step, {"alt": everywhere})
    parser.inline.ruler.before("text", "count", _count_step)
    parser.block.ruler.at("reference", _used_reference)
    parser.inline.ruler.before("emphasis", "times", _star_between_digits)
    parser.use(as_people_write)
    # It compiles its rules on first use, and that is not thread-safe.
    parser.render("> *a* [b](c)\n\n- d\ne\n\n[f]: g", {"steps_left": STEPS})
    return parser


_WITH_TABLES = _parser("strikethrough", "table")
_WITHOUT_TABLES = _parser("strikethrough")


def safe_html(markdown: str) -> str:
    if not markdown.strip():
        return ""
    try:
        return _rendered(markdown)
    except _TooComplex:
        return "<p>" + escape(markdown).replace("\n", "<br />\n") + "</p>\n"


def page_html(markdown: str) -> str:
    """For our own pages, whose CSP forbids the style attributes by which tables align."""
    return safe_html(markdown).replace(' style="text-align:', ' class="align-')


def _rendered(markdown: str) -> str:
    lines = re.split(r"[\r\n]+", markdown)
    cells = len(lines) * max(line.count("|") for line in lines)
    parser = _WITH_TABLES if 0 < cells <= MAX_TABLE_CELLS else _WITHOUT_TABLES
    env = {"steps_left": STEPS + STEPS_PER_CHAR * len(markdown)}
    most = HTML_CHARS + HTML_CHARS_PER_CHAR * len(markdown)
    tokens = parser.parse(markdown, env)
    # Nothing but markup, as in "1945.", which would be a list with one empty item.
    if not any(token.content for token in tokens):
        raise _TooComplex
    # Checked before rendering, since one long link reference can be used thousands of times.
    links = (child.attrs for token in tokens for child in token.children or ())
    if sum(len(str(value)) for link in links for value in link.values()) > most:
        raise _TooComplex
    html: str = parser.renderer.render(tokens, parser.options, env)
    if len(html) > most:
        raise _TooComplex
    return html
