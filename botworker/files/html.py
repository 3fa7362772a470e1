"""A web page, read as headings and blocks, without its navigation, scripts and styles."""

import re
from collections import Counter
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from botworker.core.errors import BotworkerError
from botworker.files.blocks import Block, Heading, as_text
from botworker.files.tables import table_of

MAX_NESTING = 2000
MAX_SPAN = 50

_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[a-zA-Z][^\s/<>]*+)[^<>]*+>")
_NEEDS_NO_END = {"p", "li", "dt", "dd", "tr", "td", "th", "option", "br", "hr", "wbr", "img"}
_NEEDS_NO_END |= {"input", "meta", "link", "area", "col", "source", "path", "rect", "circle", "use"}
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_NOT_CONTENT = ["script", "style", "template", "noscript", "nav", "svg", "button", "select"]
_CHROME = """[role=navigation], [role=search], [role=banner], [role=contentinfo], body > footer,
    body > header:not(:has(h1)), body > aside, .headerlink, .hash-link, .toctree-wrapper, .toc,
    .contents, .sidebar, .sphinxsidebar, .breadcrumbs, .linenos, .section-number, [aria-hidden=true]
"""
_BLOCK_TAGS = {"p", "div", "li", "tr", "dt", "dd", "br", "hr", "blockquote", "table", "ul", "ol"}
_BLOCK_TAGS |= {"section", "article", "main", "aside", "header", "footer", "figure", "summary"}
_BLOCK_TAGS |= {"td", "th"}


def parsed(text: str) -> LexborHTMLParser:
    _check_nesting(text)
    return LexborHTMLParser(text)


def page_text(text: str) -> str:
    return as_text(read_html(text))


def read_html(text: str) -> Iterator[Heading | Block]:
    page = parsed(text)
    page.strip_tags(_NOT_CONTENT)
    main = page.css_first("main, [role=main]") or page.body
    chrome = {node.mem_id for node in page.css(_CHROME)} - {main.mem_id if main else None}
    yield from _parts_in(main, chrome)


def _parts_in(root: LexborNode | None, chrome: set[int]) -> Iterator[Heading | Block]:
    words: list[str] = []
    # A stack, because pages nest deeper than Python recurses. None marks the end of a block.
    pending: list[LexborNode | None] = [None, root]
    while pending:
        node = pending.pop()
        if node is None or node.tag in _BLOCK_TAGS or node.tag in _LEVELS or node.tag == "pre":
            yield Block(" ".join("".join(words).split()))
            words = []
        if node is None or node.mem_id in chrome:
            continue
        if node.tag in _LEVELS:
            yield Heading(_LEVELS[node.tag], _title_of(node, chrome), _anchor_of(node))
        elif node.tag == "dt" and node.id:  # An entry in a reference or a glossary.
            yield Heading(7, _title_of(node, chrome), node.id)
            pending += [None, *reversed(list(node.iter(include_text=True)))]
        elif node.tag == "pre":
            yield Block(node.text(), is_code=True)
        elif node.tag == "table" and (rows := _rows_of(node, chrome)):
            for caption in node.css("caption"):
                yield from _parts_in(caption, chrome)
            yield from table_of(rows)
        elif node.tag == "-text":
            words.append(node.text_content or "")
        else:
            if node.tag in _BLOCK_TAGS:
                pending.append(None)
            pending.extend(reversed(list(node.iter(include_text=True))))


def _rows_of(table: LexborNode, chrome: set[int]) -> list[list[str]]:
    """Empty for a table that only lays out a page or a listing."""
    if _lays_out(table):
        return []
    rows: list[list[str]] = []
    # For a column whose cell goes on downwards: its text, and the last row that it covers.
    from_above: dict[int, tuple[str, int]] = {}

    def carry_down(row: list[str]) -> None:
        while (cell := from_above.get(len(row))) and cell[1] >= len(rows):
            row.append(cell[0])

    for line in table.css("tr"):
        row: list[str] = []
        for cell in (one for one in line.iter() if one.tag in ("td", "th")):
            carry_down(row)
            text = as_text(_parts_in(cell, chrome))
            for spanned in [text, *[""] * (_span(cell, "colspan") - 1)]:
                from_above[len(row)] = spanned[:200], len(rows) + _span(cell, "rowspan") - 1
                row.append(spanned)
        carry_down(row)
        rows.append(row)
    return rows if any(sum(map(bool, row)) > 1 for row in rows) else []


def _lays_out(table: LexborNode) -> bool:
    inside = table.css("table, h1, h2, h3, h4, h5, h6")
    has_parts = any(node.mem_id != table.mem_id for node in inside)
    is_listing = table.css_first("pre") is not None and table.css_first("th") is None
    return has_parts or is_listing or table.attributes.get("role") == "presentation"


def _span(cell: LexborNode, attribute: str) -> int:
    written = (cell.attributes.get(attribute) or "").strip()[:4]
    return min(max(int(written), 1), MAX_SPAN) if written.isdecimal() else 1


def _title_of(heading: LexborNode, chrome: set[int]) -> str:
    return "".join(
        one.text() for one in heading.iter(include_text=True) if one.mem_id not in chrome
    )


def _anchor_of(heading: LexborNode) -> str:
    """Site generators put it on the heading, on a link in it, or on the section it opens."""
    inner, section = heading.css_first("[id], a[name]"), heading.parent
    own = heading.id or (inner and (inner.id or inner.attributes.get("name")))
    opens = section and "section" in (section.tag, section.attributes.get("class"))
    return own or (section.id if section and opens else "") or ""


def _check_nesting(page: str) -> None:
    """The parser's time grows with the square of the depth, and of one tag's attributes."""
    open_tags: list[str] = []
    open_counts: Counter[str] = Counter()
    for tag in _TAG.finditer(page):
        name = tag["name"].lower()
        if tag["closes"] and open_counts[name]:
            while (innermost := open_tags.pop()) != name:
                open_counts[innermost] -= 1
            open_counts[name] -= 1
        elif not (tag["closes"] or name in _NEEDS_NO_END):
            open_tags.append(name)
            open_counts[name] += 1
        if len(open_tags) > MAX_NESTING or tag[0].count("=") > MAX_NESTING:
            raise BotworkerError(
                f"it has more than {MAX_NESTING:,} nested tags, or attributes in one"
            )
