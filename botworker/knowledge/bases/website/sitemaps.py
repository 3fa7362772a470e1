"""The addresses that a website lists in its sitemaps."""

import gzip
import io
import zlib
from collections.abc import Iterable
from xml.etree import ElementTree

import httpx2

from botworker.knowledge.bases.website.pages import AGENT, PAGE_SECONDS, is_outage
from botworker.network.fetching import FetchFailed, bytes_of, fetch

MAX_SITEMAPS = 50
MAX_BYTES = 52_428_800  # The limit of the sitemap protocol.

_ROOTS = ("urlset", "sitemapindex")


class Sitemaps:
    def __init__(self, site: str) -> None:
        self._site = httpx2.URL(site)
        self._asked: set[str] = set()
        self.addresses: list[str] = []
        self.failures: dict[str, str] = {}
        """Why a sitemap could not be read, by its address."""
        self.is_whole = True
        """False if the site may have a sitemap that was not read."""

    def read(self, urls: Iterable[str], *, are_guesses: bool = False) -> None:
        """A guess is a usual place for a sitemap, where the site has not said that it has one."""
        for url in map(self._on_this_site, urls):
            if not url or url in self._asked:
                continue
            if len(self._asked) == MAX_SITEMAPS:
                self.is_whole = False
                return
            self._asked.add(url)
            try:
                self._read_one(url, are_guesses)
            except FetchFailed as error:
                self.failures[url], self.is_whole = str(error), False

    def _read_one(self, url: str, is_guess: bool) -> None:
        status, content = fetch(url, PAGE_SECONDS, _status_and_body, {"User-Agent": AGENT})
        if status in (404, 410):
            return
        root = _parsed(content)
        if root is None:
            # Some hosts answer 403, or with their home page, for every file that they lack.
            self.is_whole = False
            if is_guess and not is_outage(status):
                return
            problem = "it is not a sitemap" if status == 200 else f"the server answered {status}"
            raise FetchFailed(problem)
        listed = [(one.text or "").strip() for one in root.iterfind("*/{*}loc")]
        if root.tag.endswith("sitemapindex"):
            self.read(listed)
        else:
            self.addresses += filter(None, map(self._on_this_site, listed))

    def _on_this_site(self, written: str) -> str | None:
        """Sitemaps often go on naming a site as it was before it moved to https or to www."""
        try:
            url = self._site.join(written)
        except (httpx2.InvalidURL, ValueError):
            return None
        ours, theirs = (one.netloc.removeprefix(b"www.") for one in (self._site, url))
        return str(self._site.copy_with(raw_path=url.raw_path)) if ours == theirs else None


def _status_and_body(response: httpx2.Response) -> tuple[int, bytes]:
    return response.status_code, bytes_of(response, MAX_BYTES) if response.is_success else b""


def _parsed(content: bytes) -> ElementTree.Element | None:
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES)
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, OSError, EOFError, LookupError, ValueError, zlib.error):
        return None
    return root if root.tag.rpartition("}")[2] in _ROOTS else None
