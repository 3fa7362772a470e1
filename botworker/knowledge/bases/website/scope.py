"""Which folder of a website the operator meant by a first address."""

from collections.abc import Sequence
from urllib.parse import urljoin, urlsplit


def own_folder(url: str) -> str:
    """The folder that an address stands for, if it is one: `/docs` may mean `/docs/`."""
    url = url.partition("?")[0]
    is_file = urlsplit(url).path.rpartition("/")[2].rpartition(".")[2].isalpha()
    return urljoin(url, ".") if is_file and "." in url.rpartition("/")[2] else url.rstrip("/") + "/"


def scope_of(given: str, start: str, others: Sequence[str]) -> str:
    """`start` is where `given` has led, and `others` are the site's pages that are known so far.

    An address does not show whether it is a folder or a page. `/docs` has pages below it, while
    `/guide/intro` has only pages beside it.
    """
    start = start.partition("?")[0]
    own = own_folder(start)

    def has_pages(folder: str) -> bool:
        itself = {start, folder, f"{folder}index.html"}
        return any(url.startswith(folder) and url not in itself for url in others)

    is_front_page = start.rstrip("/") + "/" == own or start.startswith(f"{own}index.")
    if is_front_page and has_pages(own):
        return own
    # A root that redirects to its first page. Only its path counts, as the host may have changed.
    asked = urljoin(start, urlsplit(own_folder(given)).path)
    if own != asked and own.startswith(asked):
        return asked
    parent = urljoin(own, "..")
    return parent if is_front_page and has_pages(parent) else own
