"""A web page, read as headings and blocks, without its navigation, scripts and styles."""

import re
from collections import Counter
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from botworker.core.errors import BotworkerError
from botworker.files.blocks import Block, Heading

MAX_NESTING = 2000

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


def parsed(text: str) -> LexborHTMLParser:
    _check_nesting(text)
    return LexborHTMLParser(text)


def page_text(text: str) -> str:
    """As plain paragraphs, with headings marked as in Markdown."""
    parts = read_html(text)
    lines = (
        f"{'#' * p.level} {p.title.strip()}" if isinstance(p, Heading) else p.text for p in parts
    )
    return "\n\n".join(line for line in lines if line.strip())


def read_html(text: str) -> Iterator[Heading | Block]:
    page = parsed(text)
    page.strip_tags(_NOT_CONTENT)
    main = page.css_first("main, [role=main]") or page.body
    chrome = {node.mem_id for node in page.css(_CHROME)} - {main.mem_id if main else None}
    words: list[str] = []
    # A stack, because pages nest deeper than Python recurses. None marks the end of a block.
    pending: list[LexborNode | None] = [None, main]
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
        elif node.tag == "-text":
            words.append(node.text_content or "")
        else:
            if node.tag in ("td", "th"):
                words.append(" | ")
            if node.tag in _BLOCK_TAGS:
                pending.append(None)
            pending.extend(reversed(list(node.iter(include_text=True))))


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
