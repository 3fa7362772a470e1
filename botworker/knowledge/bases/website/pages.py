"""Asking a website for one page, and reading its links and its wishes for crawlers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import urljoin

import httpx2

from botworker.core.errors import BotworkerError
from botworker.files.html import parsed
from botworker.knowledge.formats import MAX_FILE_BYTES, READERS
from botworker.network.fetching import MAX_REDIRECTS, FetchFailed, bytes_of, decoded_body, fetch

AGENT = "botworker"
PAGE_SECONDS = 20

_SUFFIXES = {"text/html": ".html", "application/xhtml+xml": ".html", "application/pdf": ".pdf"}
_REFRESH = re.compile(r"""\s*\d\s*[;,]\s*(?:url\s*=\s*)?['"]?([^'"]+)""", re.IGNORECASE)
# In X-Robots-Tag, any other word before a colon names the crawler that the rest is for.
_RULES_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


@dataclass
class Page:
    url: str
    status: int
    content: bytes = b""
    suffix: str | None = None
    moved_to: str | None = None
    links: list[str] = field(default_factory=list)
    may_be_indexed: bool = True


def is_outage(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def normalised(written: str) -> str:
    """One spelling for each address. Raises `httpx2.InvalidURL`."""
    url = httpx2.URL(written.partition("#")[0])
    return str(url.copy_with(raw_path=url.raw_path))


def get_page(url: str) -> Page:
    """A redirect is not followed, since it may lead out of what is to be read."""
    return fetch(url, PAGE_SECONDS, _read, {"User-Agent": AGENT}, follows_redirects=False)


def get_final_page(url: str) -> Page:
    for _ in range(MAX_REDIRECTS + 1):
        if not (page := get_page(url)).moved_to:
            return page
        url = page.moved_to
    raise FetchFailed(f"more than {MAX_REDIRECTS} redirects")


def _read(response: httpx2.Response) -> Page:
    page = Page(normalised(str(response.url)), response.status_code)
    if page.status != 200:
        page.moved_to = str(response.next_request.url) if response.next_request else None
        return page
    own = PurePosixPath(response.url.path).suffix.lower()
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    page.suffix = _SUFFIXES.get(kind) or (own if own in READERS else None)
    page.content = bytes_of(response, MAX_FILE_BYTES)
    wishes = _wishes_in(response.headers.get_list("x-robots-tag"))
    if page.suffix == ".html" and len(page.content) <= MAX_FILE_BYTES:
        text = decoded_body(response, page.content)
        # The byte order mark overrules a <meta charset>, which is no longer true.
        page.content = text.encode("utf-8-sig")
        with suppress(BotworkerError, ValueError):  # Reading it as a document names the cause.
            wishes |= _read_markup(page, text)
    page.may_be_indexed = not wishes & {"noindex", "none"}
    if wishes & {"nofollow", "none"}:
        page.links = []
    return page


def _read_markup(page: Page, text: str) -> set[str]:
    """Fills in where the page leads, and returns its wishes."""
    markup = parsed(text)
    base = markup.css_first("base[href]")
    here = urljoin(page.url, base.attributes["href"]) if base else page.url
    for link in markup.css("a[href]"):
        with suppress(ValueError):
            page.links.append(urljoin(here, (link.attributes["href"] or "").strip()))
    # A static host cannot redirect, so site generators write a page that does.
    refresh = markup.css_first("head > meta[http-equiv=refresh i]")
    if refresh and (target := _REFRESH.match(refresh.attributes.get("content") or "")):
        moved_to = urljoin(here, target[1].strip()).partition("#")[0]
        page.moved_to = moved_to if moved_to != page.url else None
    tags = markup.css(f"meta[name=robots i], meta[name={AGENT} i]")
    return _wishes_in(tag.attributes.get("content") or "" for tag in tags)


def _wishes_in(lines: Iterable[str]) -> set[str]:
    wishes: set[str] = set()
    for line in lines:
        crawler = AGENT
        for rule in line.lower().split(","):
            name, colon, rest = rule.strip().partition(":")
            if name in _RULES_WITH_VALUES:
                continue
            if colon and " " not in name:
                crawler, rule = name, rest
            if crawler in (AGENT, "*"):
                wishes.update(rule.split())
    return wishes
