"""Getting the pages of a website, by its sitemaps and by following its links."""

import hashlib
import time
from collections import deque
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote, urljoin, urlsplit

import httpx2
from protego import Protego

from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.knowledge.bases.sources import Fetched, Trouble
from botworker.knowledge.bases.website.pages import (
    AGENT,
    Page,
    get_final_page,
    get_page,
    is_outage,
    normalised,
)
from botworker.knowledge.bases.website.scope import own_folder, scope_of
from botworker.knowledge.bases.website.sitemaps import Sitemaps
from botworker.knowledge.documents import ASSETS
from botworker.network.fetching import FetchFailed

MAX_PAGES = 2000
MAX_SECONDS = 3600
MAX_DELAY_SECONDS = 10
# After this many failures in a row, the first address is asked whether the whole site is down.
MAX_FAILURES = 5

_NOT_PAGES = ASSETS | {".txt", ".zip", ".gz", ".bz2", ".xml", ".json", ".py", ".exe", ".epub"}
_TEMPORARY_REDIRECTS = (302, 303, 307)


def from_website(location: str, known: Set[str]) -> Iterator[Fetched]:
    """`known` has the addresses of the pages that the base holds."""
    return _Crawl(location, known).pages()


class _Crawl:
    def __init__(self, given: str, known: Set[str]) -> None:
        self._known, self._first = known, _first_page(given)
        self._start, self._query = self._first.url, urlsplit(self._first.url).query
        self._robots_page = get_final_page(urljoin(self._start, "/robots.txt"))
        self._robots, self._sitemaps = _rules_in(self._robots_page), Sitemaps(self._start)
        self._is_sitemap = urlsplit(self._start).path.lower().endswith((".xml", ".xml.gz"))
        self._scope = self._scope_of_sitemap() if self._is_sitemap else self._scope_of_page(given)
        self._waiting: deque[str] = deque([] if self._is_sitemap else [self._start])
        self._seen, self._contents = {self._start}, set[bytes]()
        self._with_other_queries: set[str] = set()
        self._add(self._sitemaps.addresses)

    def _scope_of_sitemap(self) -> str:
        self._sitemaps.read([self._start])
        if problem := self._sitemaps.failures.get(self._start):
            raise BotworkerError(problem)
        folder = urljoin(self._start, ".")
        has_pages = any(url.startswith(folder) for url in self._sitemaps.addresses)
        return folder if has_pages else urljoin(folder, "/")

    def _scope_of_page(self, given: str) -> str:
        sitemaps, folder = self._sitemaps, own_folder(self._start)
        sitemaps.read(self._robots.sitemaps)
        sitemaps.read([f"{folder}sitemap.xml"], are_guesses=True)
        for guess in ("sitemap.xml.gz", "../sitemap.xml", "/sitemap.xml", "/sitemap.xml.gz"):
            if not (sitemaps.addresses or sitemaps.failures):
                sitemaps.read([urljoin(folder, guess)], are_guesses=True)
        others = _pages_among([*self._first.links, *sitemaps.addresses, *self._known])
        return scope_of(given, self._start, [url.partition("?")[0] for url in others])

    def pages(self) -> Iterator[Fetched]:
        for url, problem in self._sitemaps.failures.items():
            yield Fetched(self._name_of(url), url, problem=problem, trouble=Trouble.OUTAGE)
        deadline, failures = time.monotonic() + MAX_SECONDS, 0
        has_seen_every_link = self._sitemaps.is_whole
        for _ in range(MAX_PAGES):
            if not (self._waiting or has_seen_every_link):
                # What led to a page may be what failed, so each is asked whether it is still there.
                self._add(sorted(self._known))
            if not self._waiting or time.monotonic() > deadline:
                break
            if page := self._page(self._waiting.popleft()):
                if page.trouble is Trouble.OUTAGE or (page.problem and page.url in self._known):
                    has_seen_every_link &= page.trouble is Trouble.GONE
                failures = failures + 1 if page.trouble is Trouble.OUTAGE else 0
                if failures and failures % MAX_FAILURES == 0:
                    _first_page(self._start)
                yield page
        yield from self._left_out()

    def _left_out(self) -> Iterator[Fetched]:
        if self._waiting:
            limit = f"a crawl ends after {MAX_PAGES:,} pages or {MAX_SECONDS // 60} minutes"
            yield Fetched(f"{len(self._waiting):,} more pages", problem=limit)
            self._add(sorted(self._known))
            for url in self._known & set(self._waiting):
                yield Fetched(self._name_of(url), url, problem=limit, trouble=Trouble.NOT_ASKED)
        if self._query and self._with_other_queries:
            name = f"Addresses with another query ({len(self._with_other_queries):,})"
            yield Fetched(name, problem="only the query of the first address is followed")

    def _page(self, url: str) -> Fetched | None:
        name = self._name_of(url)
        if not self._robots.can_fetch(url, AGENT):
            return Fetched(name, url, problem="robots.txt forbids it", trouble=Trouble.GONE)
        time.sleep(min(self._robots.crawl_delay(AGENT) or 0, MAX_DELAY_SECONDS))
        try:
            page = self._first if url == self._start else get_page(url)
        except FetchFailed as error:
            return Fetched(name, url, problem=str(error), trouble=Trouble.OUTAGE)
        if page.moved_to:
            if page.status in _TEMPORARY_REDIRECTS and url in self._known:
                # It may lead to a login or a maintenance page, which must not be read.
                return Fetched(name, url, problem=f"it redirects for now to {page.moved_to}")
            self._add([page.moved_to])
            return None
        if page.status != 200:
            problem = f"the server answered {page.status}"
            return Fetched(name, url, problem=problem, trouble=_trouble_of(page.status))
        if not self._is_sitemap:
            self._add(page.links)
        if not page.may_be_indexed:
            return Fetched(name, url, problem="it asks not to be indexed", trouble=Trouble.GONE)
        # A folder and its index.html are the same page.
        if (digest := hashlib.sha256(page.content).digest()) in self._contents:
            return None
        self._contents.add(digest)
        is_catch_all = page.content == self._robots_page.content
        return Fetched(name, url, page.content, page.suffix, is_catch_all=is_catch_all)

    def _name_of(self, url: str) -> str:
        name = storable(unquote(url.removeprefix(self._scope)))
        return name if name and not name.startswith("?") else f"index{name}"

    def _add(self, addresses: Iterable[str]) -> None:
        """Of queries, only the first address's is followed, since there is no end to them."""
        for url in _pages_among(addresses):
            if url in self._seen or not url.startswith(self._scope):
                continue
            if urlsplit(url).query not in ("", self._query):
                self._with_other_queries.add(url)
            elif len(self._seen) < 10 * MAX_PAGES:
                self._seen.add(url)
                self._waiting.append(url)


def _pages_among(addresses: Iterable[str]) -> Iterator[str]:
    for written in addresses:
        with suppress(httpx2.InvalidURL, ValueError):
            url = normalised(written)
            if PurePosixPath(urlsplit(url).path).suffix.lower() not in _NOT_PAGES:
                yield url


def _first_page(url: str) -> Page:
    """The start alone may move to another site, as from http to https."""
    if (page := get_final_page(url)).status != 200:
        raise BotworkerError(f"the server answered {page.status}")
    return page


def _rules_in(robots: Page) -> Protego:
    if is_outage(robots.status):
        raise BotworkerError(f"the server answered {robots.status} for robots.txt")
    return Protego.parse(robots.content.decode("utf-8-sig", "replace"))


def _trouble_of(status: int) -> Trouble:
    if status in (404, 410):
        return Trouble.GONE
    return Trouble.OUTAGE if is_outage(status) else Trouble.UNREADABLE
