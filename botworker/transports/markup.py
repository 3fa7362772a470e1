"""Markdown as HTML that is safe to put into a page."""

import re

from markdown_it import MarkdownIt

# Short rows are padded to the header's width, so a few lines could make megabytes of table.
MAX_TABLE_CELLS = 5000


def _parser(*extras: str) -> MarkdownIt:
    # No images: a prompt could make a model leak a conversation through an image's address.
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(extras).disable("image")
    # It compiles its rules on first use, and that is not thread-safe.
    parser.render("> *a* [b](c)\n\n- d\ne\n\n[f]: g")
    return parser


_WITH_TABLES = _parser("strikethrough", "table")
_WITHOUT_TABLES = _parser("strikethrough")


def safe_html(markdown: str) -> str:
    lines = re.split(r"[\r\n]+", markdown)
    cells = len(lines) * max(line.count("|") for line in lines)
    html: str = (_WITH_TABLES if 0 < cells <= MAX_TABLE_CELLS else _WITHOUT_TABLES).render(markdown)
    return html
