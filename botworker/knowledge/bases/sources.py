"""Getting the documents of a folder, a git repository, or the uploads."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from sqlalchemy import text

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.files.paths import permitted_path
from botworker.knowledge.bases.locations import OVER_SSH, published_at
from botworker.knowledge.documents import content_of, find_documents
from botworker.network.fetching import check_resolved, check_url

MAX_FILES = 20_000
CLONE_SECONDS = 600


class Trouble(Enum):
    """What a document's problem means for the content that the base has of it."""

    GONE = auto()
    """Its owner has removed it, or does not want it read. The content goes."""
    UNREADABLE = auto()
    """The content stays, and the refresh fails. With no content to keep, it is only skipped."""
    OUTAGE = auto()
    """The content stays, and the refresh fails even if there is none."""
    NOT_ASKED = auto()
    """The crawl ended before it. The content stays."""


@dataclass(frozen=True)
class Fetched:
    name: str
    url: str | None = None
    content: bytes = b""
    suffix: str | None = None
    """Its format, if its name does not tell."""
    problem: str | None = None
    trouble: Trouble = Trouble.UNREADABLE
    is_catch_all: bool = False
    """The site gives this same page for an address that cannot be a page."""


def from_folder(source: Any) -> Iterator[Fetched]:
    return _files_in(permitted_path("", source.location), source.base_url, are_ours=True)


def from_git(source: Any) -> Iterator[Fetched]:
    address, _, part = source.location.partition("#")
    branch, _, folder = part.partition(":")
    if "://" in address and not OVER_SSH.fullmatch(address):
        check_resolved(check_url(address).host)
    elif not OVER_SSH.fullmatch(address):
        address = permitted_path("", address).as_uri()
    with tempfile.TemporaryDirectory(prefix="botworker-") as clone:
        _clone(address, branch, clone)
        place = Path(clone, folder.strip("/")).resolve()
        if not (place.is_relative_to(Path(clone).resolve()) and place.exists()):
            raise BotworkerError(f"the repository has no folder {folder}")
        yield from _files_in(place, source.base_url, are_ours=False)


def from_uploads(source: Any) -> Iterator[Fetched]:
    these = "FROM botworker.knowledge_uploads WHERE source_id = :id"
    with database.connect() as db:
        names = db.scalars(text(f"SELECT name {these} ORDER BY name"), {"id": source.id}).all()
    for name in names:
        with database.connect() as db:
            query = text(f"SELECT content {these} AND name = :name")
            content = db.scalar(query, {"id": source.id, "name": name})
        if content is not None:
            yield Fetched(name, content=content)


def _files_in(place: Path, base_url: str | None, *, are_ours: bool) -> Iterator[Fetched]:
    if len(files := find_documents([place])) > MAX_FILES:
        raise BotworkerError(f"it has {len(files):,} files, and the limit is {MAX_FILES:,}")
    for name, file in files.items():
        try:
            content = content_of(file, permitted_path("", str(file)) if are_ours else file)
        except BotworkerError as error:
            yield Fetched(name, problem=str(error))
        else:
            yield Fetched(name, published_at(base_url, name), content)


def _clone(address: str, branch: str, target: str) -> None:
    # A link in a repository could point at our own files, and a redirect at any address.
    command = ["git", "-c", "core.symlinks=false", "-c", "http.followRedirects=false", "clone"]
    command += ["--quiet", "--depth=1", *([f"--branch={branch}"] if branch else [])]
    silent = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:file"}
    try:
        ran = subprocess.run(
            [*command, "--", address, target],
            env={"GIT_SSH_COMMAND": "ssh -o BatchMode=yes"} | dict(os.environ) | silent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=CLONE_SECONDS,
        )
    except FileNotFoundError:
        raise BotworkerError("git is not installed") from None
    except subprocess.TimeoutExpired:
        raise BotworkerError(f"git did not finish within {CLONE_SECONDS} s") from None
    if ran.returncode:
        raise BotworkerError(f"git failed: {ran.stderr}")
