"""Downloading a feed, and reading its items as plain text."""

import calendar
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urljoin

import feedparser
import httpx2

from botworker.core.errors import BotworkerError
from botworker.files.html import parsed
from botworker.network.fetching import FetchFailed, bytes_of, fetch

SECONDS = 20
MAX_BYTES = 5_000_000
MAX_HTML_CHARS = 50_000
SUMMARY_CHARS = 500

_ASKING = {
    "Accept": "application/atom+xml, application/rss+xml, application/xml;q=0.9, */*;q=0.5",
    "User-Agent": "botworker (feed reader)",
}
_END = re.compile(rb"</(\w+:)?(rss|feed|RDF)\s*>")
_BLOCKS = "p, br, div, li, tr, td, th, pre, blockquote, h1, h2, h3, h4, h5, h6"


@dataclass(frozen=True)
class Item:
    id: str = ""
    link: str = ""
    title: str = ""
    date: datetime | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    """What a template can name."""


@dataclass(frozen=True)
class Reading:
    items: list[Item] | None
    """The oldest first. None if the feed has not changed."""
    conditions: Mapping[str, str]
    """The headers by which the next request asks only for a changed feed."""


class Busy(FetchFailed):
    def __init__(self, status: int, seconds: int) -> None:
        super().__init__(f"the server answered {status}")
        self.seconds = seconds


def download(url: str, conditions: Mapping[str, str] | None = None) -> Reading:
    """Raises `BotworkerError` with a reason that does not repeat the URL."""

    def read(response: httpx2.Response) -> tuple[httpx2.Response, bytes | None]:
        pause = response.headers.get("retry-after", "")
        if response.status_code in (429, 503) and pause.isdecimal():
            raise Busy(response.status_code, int(pause[:9]))
        is_same = conditions and response.status_code == 304
        return response, None if is_same else bytes_of(response, MAX_BYTES)

    response, content = fetch(url, SECONDS, read, _ASKING | dict(conditions or {}))
    if content is None:
        return Reading(None, conditions or {})
    if len(content) > MAX_BYTES:
        raise BotworkerError(f"it is larger than {MAX_BYTES // 10**6} MB")
    headers = response.headers
    given = {
        "If-None-Match": headers.get("etag"),
        "If-Modified-Since": headers.get("last-modified"),
    }
    # A login in the feed's address must not end up in the links that are posted.
    base = str(response.url.copy_with(userinfo=b"", query=None))
    items = items_in(content, base, headers.get("content-type", ""))
    return Reading(items, {name: one for name, one in given.items() if one and one.isascii()})


def items_in(content: bytes, base: str = "", content_type: str = "") -> list[Item]:
    # Given bytes, feedparser would try them as the path of a file.
    feed = feedparser.parse(
        io.BytesIO(content),
        response_headers={"content-type": content_type} if "charset" in content_type else {},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if not feed.get("version"):
        raise BotworkerError("it is not an RSS or Atom feed")
    # Of a feed that was cut off, the items that are missing would later look new.
    if feed.bozo and not _END.search(content[-2000:].replace(b"\0", b"")):
        raise BotworkerError("the feed breaks off in the middle")
    source = _plain(feed.feed.get("title_detail"))
    items = [_item(entry, base, source) for entry in reversed(feed.entries)]
    if all(item.date for item in items):
        items.sort(key=lambda item: item.date or 0)
    return [item for item in items if item.id or item.link or item.title]


def _item(entry: Any, base: str, source: str) -> Item:
    date, link = None, ""
    if stamp := entry.get("published_parsed") or dict.get(entry, "updated_parsed"):
        with suppress(ValueError, OverflowError, OSError):
            date = datetime.fromtimestamp(calendar.timegm(stamp), UTC)
    # feedparser takes a guid for the link, also one that is no address.
    written = entry.get("link", "").strip()
    if written and not (entry.get("guidislink") and "/" not in written):
        with suppress(ValueError):
            link = urljoin(base, written).replace(" ", "%20")
    link = link if link.startswith(("http://", "https://")) else ""
    content = _plain(next(iter(entry.get("content", ())), None))
    summary = _plain(entry.get("summary_detail")) or content
    title = _plain(entry.get("title_detail")) or _start_of(summary, 100)
    values = {
        "title": title,
        "link": link,
        "summary": _start_of(summary, SUMMARY_CHARS),
        "content": content or summary,
        "author": entry.get("author", ""),
        "published": f"{date:%Y-%m-%d %H:%M} UTC" if date else "",
        "tags": [tag.term for tag in entry.get("tags", ()) if tag.get("term")],
        "feed": {"title": source},
    }
    return Item(entry.get("id", "").strip(), link, title, date, values)


def _plain(detail: Any) -> str:
    words = detail.get("value", "")[:MAX_HTML_CHARS] if detail else ""
    if words and "html" in detail.get("type", ""):
        with suppress(BotworkerError):  # What nests too deeply to parse stays as it is.
            page = parsed(words)
            page.strip_tags(["script", "style"])
            for block in page.css(_BLOCKS):
                block.insert_before(" ")
                block.insert_after(" ")
            words = page.text()
    return " ".join(words.split())


def _start_of(words: str, limit: int) -> str:
    return words if len(words) <= limit else words[: limit - 1].rstrip() + "…"
