"""Markdown as Slack's rich text.

Slack looks for no markup, mention or address in rich text. So it shows exactly what was written,
and only an element that we make can ping or link.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from botworker.core.event import Choice
from botworker.platforms.markdown import as_people_write

BUTTON_PREFIX = "botworker:"
MAX_TEXT_BYTES = 3900
MAX_LABEL = 75

Element = dict[str, Any]

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_ADDRESS = re.compile(r"(?:[a-z]{2,10}://|www\.)[^\s<>]*", re.IGNORECASE)
_WEB_ADDRESS = r"https?://(?:[^\s<>()]|\([^\s<>()]*\))+(?<![.,;:!?'\"])"

_parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_parser.use(as_people_write)


def content_of(
    markdown: str,
    choices: Sequence[Choice] = (),
    pings: Sequence[str] = (),
    *,
    with_links: bool = True,
) -> dict[str, Any]:
    """The arguments of a post or an edit. Without links, it has no address in any form."""
    parts = _Writer(markdown, [one for one in pings if one.startswith("<!")]).parts
    for part in parts if not with_links else ():
        part["elements"] = [_unlinked(one) for one in part["elements"]]
    return _message(parts or [_section(markdown.strip() or "…")], choices)


def plain_content_of(markdown: str, choices: Sequence[Choice]) -> dict[str, Any]:
    """For when Slack refuses the formatted one."""
    return _message([_section(markdown)], choices)


def has_address(content: dict[str, Any]) -> bool:
    elements = (one for part in content["blocks"][0]["elements"] for one in part["elements"])
    is_in_one = any("url" in one or _ADDRESS.search(one.get("text", "")) for one in elements)
    return is_in_one or bool(_ADDRESS.search(content["text"]))


def _message(parts: list[Element], choices: Sequence[Choice]) -> dict[str, Any]:
    blocks: list[Element] = [{"type": "rich_text", "elements": parts}]
    if choices:
        blocks.append({"type": "actions", "elements": list(map(_button, choices))})
    # Notifications and screen readers use the text, and Slack does look for mentions in that.
    text = "\n".join("".join(one.get("text", "") for one in part["elements"]) for part in parts)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = text.encode()[:MAX_TEXT_BYTES].decode(errors="ignore").strip() or "…"
    return {"blocks": blocks, "text": text, "parse": "none", "link_names": False}


def _button(choice: Choice) -> Element:
    label = {"type": "plain_text", "text": choice.label[:MAX_LABEL]}
    id = f"{BUTTON_PREFIX}{choice.command}:{choice.subject}"
    return {"type": "button", "text": label, "action_id": id}


def _section(text: str) -> Element:
    return {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}


def _unlinked(element: Element) -> Element:
    if "text" not in element:
        return element
    kept = {key: value for key, value in element.items() if key != "url"}
    return kept | {"type": "text", "text": _ADDRESS.sub("🔗", element["text"])}


class _Writer:
    """Rich text cannot nest, so a list is lines with bullets, and a table is shown as code."""

    def __init__(self, markdown: str, pings: Sequence[str]) -> None:
        self.parts: list[Element] = []
        self._special = re.compile(f"({'|'.join([_WEB_ADDRESS, *map(re.escape, pings)])})")
        lines, bullet = re.split(r"\r\n?|\n", markdown), ""
        depth = quotes = 0
        opened, was_in_list = "", False
        for token in _parser.parse(markdown):
            if token.type in ("fence", "code_block"):
                self._add_code(token.content)
            elif token.type == "table_open" and token.map:
                self._add_code("\n".join(lines[slice(*token.map)]))
            elif token.tag == "blockquote":
                quotes += token.nesting
            elif token.tag in ("ul", "ol"):
                depth += token.nesting
            elif token.type == "list_item_open":
                bullet = "    " * (depth - 1) + (f"{token.info}. " if token.info else "• ")
            elif token.type == "inline" and opened not in ("th_open", "td_open"):
                style = {"bold": True} if opened == "heading_open" else {}
                elements = _text(bullet, {}) + list(self._inline(token.children or [], style))
                gap = "\n" if depth and was_in_list else "\n\n"
                self._add("rich_text_quote" if quotes else "rich_text_section", elements, gap)
                bullet, was_in_list = "", bool(depth)
            opened = token.type

    def _add_code(self, code: str) -> None:
        if elements := _text(code.removesuffix("\n"), {}):
            self.parts.append({"type": "rich_text_preformatted", "elements": elements})

    def _add(self, kind: str, elements: list[Element], gap: str) -> None:
        if elements and self.parts and self.parts[-1]["type"] == kind:
            self.parts[-1]["elements"] += _text(gap, {}) + elements
        elif elements:
            self.parts.append({"type": kind, "elements": elements})

    def _inline(self, tokens: list[Token], style: dict[str, bool]) -> Iterator[Element]:
        address = ""
        for token in tokens:
            if token.tag in _STYLES:
                style = style | {_STYLES[token.tag]: token.nesting > 0}
            elif token.tag == "a":
                address = str(token.attrs.get("href", ""))
            elif token.type in ("softbreak", "hardbreak"):
                yield from _text("\n", {})
            elif token.type == "image":
                source = str(token.attrs["src"])
                yield from _text(token.content or source, style, address or source)
            elif token.type == "code_inline":
                yield from _text(token.content, style | {"code": True}, address)
            elif address:
                yield from _text(token.content, style, address)
            else:
                for number, piece in enumerate(self._special.split(token.content)):
                    if number % 2 and piece.startswith("<!"):
                        yield _ping(piece)
                    else:
                        yield from _text(piece, style, piece if number % 2 else "")


def _text(text: str, style: dict[str, bool], address: str = "") -> list[Element]:
    """Slack refuses an element with no text."""
    element: Element = {"type": "text", "text": text}
    if address.lower().startswith(("http://", "https://", "mailto:")):
        element |= {"type": "link", "url": address}
    if on := {name: True for name, is_on in style.items() if is_on}:
        element["style"] = on
    return [element] if text else []


def _ping(written: str) -> Element:
    name, _, group = written[2:-1].partition("^")
    if group:
        return {"type": "usergroup", "usergroup_id": group}
    return {"type": "broadcast", "range": name}
