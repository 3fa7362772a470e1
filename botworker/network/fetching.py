"""Downloading text and files, within limits of time, size and address."""

import ipaddress
import socket
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

import httpx2

from botworker.core.errors import BotworkerError
from botworker.network.deadline import BoundedClient

MAX_DOWNLOAD_BYTES = 1_000_000
MAX_REDIRECTS = 5
FILE_SECONDS = 20

T = TypeVar("T")

# Cloud metadata services, which hand out credentials, are link-local, except for these two.
_OTHER_METADATA = {ipaddress.ip_address("fd00:ec2::254"), ipaddress.ip_address("100.100.100.200")}


class FetchFailed(BotworkerError):
    """The message does not repeat the URL, which may hold a secret."""


def check_address(host: str) -> None:
    """Refuse a link-local address, however it is written. A name passes, until it is resolved."""
    with suppress(OSError, UnicodeError):
        host = str(socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)[0][4][0])
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_link_local or address in _OTHER_METADATA:
            raise FetchFailed(f"{host} is a link-local or metadata address")


def check_url(written: str | httpx2.URL) -> httpx2.URL:
    try:
        url = httpx2.URL(written)
    except httpx2.InvalidURL as error:
        raise FetchFailed(f"not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise FetchFailed("only http:// and https:// URLs are fetched")
    check_address(url.host)
    return url


def fetch_bytes(url: str, max_bytes: int, headers: Mapping[str, str] | None = None) -> bytes:
    """It stops once it has more than `max_bytes`, so a file that is too large shows as such."""
    return fetch(url, FILE_SECONDS, partial(bytes_of, max_bytes=max_bytes), headers)


def fetch(
    url: str,
    seconds: float,
    read: Callable[[httpx2.Response], T],
    headers: Mapping[str, str] | None = None,
    *,
    follows_redirects: bool = True,
) -> T:
    """`read` is given the response at the end of any redirects, with its body unread."""
    # On a thread of its own, because a name lookup has no time-out and no socket to cut.
    thread = ThreadPoolExecutor(1)
    try:
        return thread.submit(_fetch, url, seconds, read, headers, follows_redirects).result(seconds)
    except TimeoutError:
        raise FetchFailed(f"no complete answer within {seconds:g} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        raise FetchFailed(f"{type(error).__name__}: {error}") from None
    finally:
        thread.shutdown(wait=False)


def _fetch(
    written: str,
    seconds: float,
    read: Callable[[httpx2.Response], T],
    headers: Mapping[str, str] | None,
    follows_redirects: bool,
) -> T:
    # The peer is checked too, since a name can resolve differently the second time.
    http = BoundedClient(check_peer=check_address)
    with http.client as client, http.limit(seconds):
        request = client.build_request("GET", check_url(written), headers=headers, timeout=seconds)
        for _ in range(MAX_REDIRECTS + 1):
            check_resolved(check_url(request.url).host)
            response = client.send(request, stream=True)
            with closing(response):
                if response.next_request is None or not follows_redirects:
                    return read(response)
                request = response.next_request
    raise FetchFailed(f"more than {MAX_REDIRECTS} redirects")


def bytes_of(response: httpx2.Response, max_bytes: int) -> bytes:
    if not response.is_success:
        raise FetchFailed(f"the server answered {response.status_code}")
    content = bytearray()
    for piece in response.iter_bytes():
        content += piece
        if len(content) > max_bytes:
            break
    return bytes(content)


def check_resolved(host: str) -> None:
    with suppress(socket.gaierror):  # A proxy may know the name. If not, the client will say.
        for *_, address in socket.getaddrinfo(host, None):
            check_address(str(address[0]))


def text_of(response: httpx2.Response) -> str:
    return cut(decoded_body(response, bytes_of(response, MAX_DOWNLOAD_BYTES)), MAX_DOWNLOAD_BYTES)


def decoded_body(response: httpx2.Response, content: bytes) -> str:
    """As a browser does it: by the byte order mark, the header, `<meta charset>` or the text."""
    from w3lib.encoding import html_to_unicode

    return html_to_unicode(response.headers.get("content-type"), content)[1]


def cut(text: str, max_bytes: int) -> str:
    """The longest start of the text that fits, with no character split."""
    return text.encode(errors="ignore")[:max_bytes].decode(errors="ignore")
