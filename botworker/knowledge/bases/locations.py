"""Where a source may be, and where its documents are published."""

import re
from pathlib import PurePosixPath
from urllib.parse import quote, urlsplit

from botworker.core.errors import Invalid
from botworker.files.paths import permitted_path
from botworker.network.fetching import FetchFailed, check_url

OVER_SSH = re.compile(r"ssh://\w[^\s]*|\w[\w.-]*@\w[\w.-]*:\S+")


def check_location(kind: str, location: str, base_url: str | None) -> str:
    """A folder is not looked for here, since it has to be on beat's host alone."""
    check_base_url(base_url)
    place = location.partition("#")[0] if kind != "folder" else location
    if not place:
        raise Invalid({"location": "give a path or a URL"})
    if kind == "git" and OVER_SSH.fullmatch(place):
        return location
    if kind == "folder" or (kind == "git" and "://" not in place):
        permitted_path("location", place)
        return location
    try:
        if check_url(place).userinfo:
            raise FetchFailed("leave the login out, since every admin can read this address")
    except FetchFailed as error:
        raise Invalid({"location": str(error)}) from None
    return location if kind == "git" else place


def check_base_url(base_url: str | None) -> None:
    if base_url and not re.fullmatch(r"https?://[^\s/]+\S*", base_url):
        raise Invalid({"base_url": "give an address that starts with https:// or http://"})


def published_at(base_url: str | None, name: str) -> str | None:
    """`{path}` is the file's path, and `{page}` that path without its ending."""
    if not base_url:
        return None
    if "{p" not in base_url:
        base_url = base_url.rstrip("/") + "/{path}"
    page = name.removesuffix(PurePosixPath(name).suffix)
    if not urlsplit(base_url).path.partition("{page}")[2].startswith("."):
        # Sites whose addresses have no ending show a folder's index at the folder itself.
        page = re.sub(r"(?i)(^|/)(index|readme)$", "", page)
        base_url = base_url if page else base_url.replace("{page}/", "{page}")
    return base_url.replace("{path}", quote(name)).replace("{page}", quote(page))
