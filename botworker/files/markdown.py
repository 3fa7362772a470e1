"""Markdown and MDX, read as headings and blocks."""

import re
from collections import Counter
from collections.abc import Iterator

from markdown_it import MarkdownIt

from botworker.files.blocks import Block, Heading

_FRONT_MATTER = re.compile(r"\A---\n\w[\w-]*:.*?\n---\n", re.DOTALL)
_OWN_ANCHOR = re.compile(r"\s*\{:? ?#([\w-]+) ?\}$")
_MARKDOWN_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
# Listings come first, so that what looks like a component inside one stays.
_MDX_SYNTAX = re.compile(
    r"(^ *```.*?^ *```|`[^`\n]*`)|^(?:import|export) [^\n]*(?:\n[^\n]+)*"
    r"|</?[A-Z][^<>]*>|\{/\*[^*]*\*/\}",
    re.DOTALL | re.MULTILINE,
)


def read_markdown(text: str) -> Iterator[Heading | Block]:
    text, seen = _FRONT_MATTER.sub("", text), Counter[str]()
    lines, tokens = text.split("\n"), MarkdownIt().enable("table").disable("inline").parse(text)
    for number, token in enumerate(tokens):
        if token.level or token.map is None or token.type == "hr":
            continue
        own = lines[token.map[0] : token.map[1]]
        if token.type == "heading_open":
            written = _MARKDOWN_LINK.sub(r"\1", tokens[number + 1].content[:500])
            title, chosen = _OWN_ANCHOR.sub("", written), _OWN_ANCHOR.search(written)
            slug = chosen[1] if chosen else slug_of(title)
            yield Heading(int(token.tag[1]), title, f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
        elif token.type == "table_open":
            yield Block("\n".join(own[2:]), header="\n".join(own[:2]))
        else:
            yield Block("\n".join(own), is_code=token.type in ("fence", "code_block"))


def read_mdx(text: str) -> Iterator[Heading | Block]:
    return read_markdown(_MDX_SYNTAX.sub(lambda found: found[1] or "", text))


def slug_of(title: str) -> str:
    """The anchor that GitHub and most site generators give a heading."""
    return re.sub(r"[^\w\- ]", "", title.strip().lower()).replace(" ", "-")
