"""Markdown, HTML and plain text, read as headings and blocks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser, LexborNode

from botworker.core.errors import BotworkerError
from botworker.knowledge.chunks import Block, Heading

Reader = Callable[[str], Iterable[Heading | Block]]

MAX_NESTING = 2000

_FRONT_MATTER = re.compile(r"\A---\n\w[\w-]*:.*?\n---\n", re.DOTALL)
_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[a-zA-Z][^\s/<>]*+)[^<>]*+>")
_NEEDS_NO_END = {"p", "li", "dt", "dd", "tr", "td", "th", "option", "br", "hr", "wbr", "img"}
_NEEDS_NO_END |= {"input", "meta", "link", "area", "col", "source", "path", "rect", "circle", "use"}
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_NOT_CONTENT = ["script", "style", "template", "noscript", "nav", "svg"]
_BLOCK_TAGS = {"p", "div", "li", "tr", "dt", "dd", "br", "hr", "blockquote", "table", "ul", "ol"}
_BLOCK_TAGS |= {"section", "article", "main", "aside", "header", "footer", "figure", "summary"}


def read_text(text: str) -> Iterator[Block]:
    return map(Block, re.split(r"\n\s*\n", text))


def read_markdown(text: str) -> Iterator[Heading | Block]:
    text = _FRONT_MATTER.sub("", text)
    lines, tokens = text.split("\n"), MarkdownIt().enable("table").disable("inline").parse(text)
    for number, token in enumerate(tokens):
        if token.level or token.map is None or token.type == "hr":
            continue
        own = lines[token.map[0] : token.map[1]]
        if token.type == "heading_open":
            yield Heading(_LEVELS[token.tag], tokens[number + 1].content)
        elif token.type == "table_open":
            yield Block("\n".join(own[2:]), header="\n".join(own[:2]))
        else:
            yield Block("\n".join(own))


def read_html(text: str) -> Iterator[Heading | Block]:
    _check_nesting(text)
    page = LexborHTMLParser(text)
    page.strip_tags(_NOT_CONTENT)
    words: list[str] = []
    # A stack, because pages nest deeper than Python recurses. None marks the end of a block.
    pending: list[LexborNode | None] = [None, page.body]
    while pending:
        node = pending.pop()
        if node is None or node.tag in _BLOCK_TAGS or node.tag in _LEVELS or node.tag == "pre":
            yield Block(" ".join("".join(words).split()))
            words = []
        if node is None:
            continue
        if node.tag in _LEVELS:
            yield Heading(_LEVELS[node.tag], node.text())
        elif node.tag == "pre":
            yield Block(node.text())
        elif node.tag == "-text":
            words.append(node.text_content or "")
        else:
            if node.tag in ("td", "th"):
                words.append(" | ")
            if node.tag in _BLOCK_TAGS:
                pending.append(None)
            pending.extend(reversed(list(node.iter(include_text=True))))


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


READERS: dict[str, Reader] = {
    ".md": read_markdown,
    ".markdown": read_markdown,
    ".txt": read_text,
    ".html": read_html,
    ".htm": read_html,
}
