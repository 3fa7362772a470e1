"""Getting the pages of a website, by its sitemap and by following its links."""

import hashlib
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit
from xml.etree import ElementTree

import httpx2
from protego import Protego

from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.files.html import parsed
from botworker.knowledge.bases.sources import Fetched
from botworker.knowledge.documents import ASSETS
from botworker.knowledge.formats import MAX_FILE_BYTES, READERS
from botworker.network.fetching import MAX_REDIRECTS, FetchFailed, bytes_of, fetch

AGENT = "botworker"
MAX_PAGES = 2000
MAX_SITEMAPS = 20
MAX_SECONDS = 3600
MAX_DELAY_SECONDS = 10
PAGE_SECONDS = 20
# After this many failures in a row, the site counts as down.
MAX_FAILURES = 5

_NOT_PAGES = ASSETS | {".txt", ".zip", ".gz", ".bz2", ".xml", ".json", ".py", ".exe", ".epub"}
_SUFFIXES = {"text/html": ".html", "application/xhtml+xml": ".html", "application/pdf": ".pdf"}


@dataclass(frozen=True)
class _Response:
    status: int
    content: bytes
    suffix: str | None
    moved_to: str | None


def from_website(source: Any) -> Iterator[Fetched]:
    return _Crawl(source.location).pages()


class _Crawl:
    def __init__(self, start: str) -> None:
        # The start alone may move to another site, as from http to https.
        self._start, first = _followed(start)
        if first.status != 200:
            raise BotworkerError(f"the server answered {first.status}")
        self._is_sitemap = urlsplit(self._start).path.lower().endswith(".xml")
        is_folder = "." not in urlsplit(self._start).path.rpartition("/")[2]
        self._scope = self._start.rstrip("/") + "/" if is_folder else urljoin(self._start, ".")
        _, robots = _followed(urljoin(self._start, "/robots.txt"))
        if robots.status >= 500:
            raise BotworkerError(f"the server answered {robots.status} for robots.txt")
        rules = robots.content.decode("utf-8-sig", "replace") if robots.status == 200 else ""
        self._robots = Protego.parse(rules)
        self._waiting: deque[str] = deque([] if self._is_sitemap else [self._start])
        self._seen, self._contents = {self._start}, set[bytes]()

    def pages(self) -> Iterator[Fetched]:
        self._read_sitemaps()
        deadline, failures = time.monotonic() + MAX_SECONDS, 0
        for _ in range(MAX_PAGES):
            if not self._waiting or time.monotonic() > deadline:
                break
            url = self._waiting.popleft()
            if page := self._page(url):
                failures = failures + 1 if page.may_return else 0
                if failures == MAX_FAILURES:
                    raise BotworkerError(f"the site stopped answering: {page.problem}")
                yield page
        if self._waiting:
            limit = f"a crawl ends after {MAX_PAGES:,} pages or {MAX_SECONDS // 60} minutes"
            yield Fetched(f"{len(self._waiting):,} more pages", problem=limit)

    def _page(self, url: str) -> Fetched | None:
        name = storable(unquote(url.removeprefix(self._scope))) or "index"
        if not self._robots.can_fetch(url, AGENT):
            return Fetched(name, url, problem="robots.txt forbids it")
        time.sleep(min(self._robots.crawl_delay(AGENT) or 0, MAX_DELAY_SECONDS))
        try:
            response = _get(url)
        except FetchFailed as error:
            return Fetched(name, url, problem=str(error), may_return=True)
        if response.moved_to:
            self._add(response.moved_to)
            return None
        if response.status != 200:
            may_return = response.status >= 500 or response.status in (408, 429)
            problem = f"the server answered {response.status}"
            return Fetched(name, url, problem=problem, may_return=may_return)
        # A folder and its index.html are the same page.
        if (digest := hashlib.sha256(response.content).digest()) in self._contents:
            return None
        self._contents.add(digest)
        if response.suffix == ".html" and self._is_unwanted(url, response.content):
            return Fetched(name, url, problem="it asks not to be indexed")
        return Fetched(name, url, response.content, response.suffix)

    def _is_unwanted(self, url: str, content: bytes) -> bool:
        """Also follows the page's links."""
        with suppress(BotworkerError, ValueError):  # Reading it as a document names the cause.
            page = parsed(content.decode(errors="replace"))
            meta, base = page.css_first("meta[name=robots i]"), page.css_first("base[href]")
            wishes = (meta.attributes.get("content") or "").lower() if meta else ""
            here = urljoin(url, base.attributes["href"]) if base else url
            for link in () if self._is_sitemap or "nofollow" in wishes else page.css("a[href]"):
                with suppress(ValueError):
                    self._add(urljoin(here, (link.attributes["href"] or "").strip()))
            return "noindex" in wishes
        return False

    def _add(self, written: str) -> None:
        """An address with a query is left out, since there is no end to those."""
        with suppress(httpx2.InvalidURL):
            url = str(httpx2.URL(written.partition("#")[0]))
            is_page = PurePosixPath(urlsplit(url).path).suffix.lower() not in _NOT_PAGES
            is_new = url not in self._seen and len(self._seen) < 10 * MAX_PAGES
            if is_new and is_page and url.startswith(self._scope) and "?" not in url[:1000]:
                self._seen.add(url)
                self._waiting.append(url)

    def _read_sitemaps(self) -> None:
        usual = [urljoin(self._scope, "sitemap.xml"), *self._robots.sitemaps]
        maps, site = [self._start] if self._is_sitemap else usual, urljoin(self._start, "/")
        for number, url in enumerate(maps):
            if number >= MAX_SITEMAPS or not url.startswith(site):
                continue
            try:
                root = ElementTree.fromstring(_get(url).content.strip())
            except (FetchFailed, ElementTree.ParseError):
                if self._is_sitemap:
                    raise BotworkerError(f"{url} cannot be read as a sitemap") from None
                continue
            for found in ((one.text or "").strip() for one in root.iterfind("*/{*}loc")):
                if root.tag.endswith("sitemapindex"):
                    maps.append(found)
                else:
                    self._add(found)


def _followed(url: str) -> tuple[str, _Response]:
    for _ in range(MAX_REDIRECTS + 1):
        if not (response := _get(url)).moved_to:
            return str(httpx2.URL(urljoin(url, urlsplit(url).path or "/"))), response
        url = response.moved_to
    raise BotworkerError(f"more than {MAX_REDIRECTS} redirects")


def _get(url: str) -> _Response:
    return fetch(url, PAGE_SECONDS, _read, {"User-Agent": AGENT}, follows_redirects=False)


def _read(response: httpx2.Response) -> _Response:
    if response.status_code != 200:
        moved_to = str(response.next_request.url) if response.next_request else None
        return _Response(response.status_code, b"", None, moved_to)
    own = PurePosixPath(response.url.path).suffix.lower()
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    suffix = _SUFFIXES.get(kind) or (own if own in READERS else None)
    content = bytes_of(response, MAX_FILE_BYTES)
    if suffix == ".html":
        content = content.decode(response.encoding or "utf-8", "replace").encode()
    return _Response(200, content, suffix, None)
