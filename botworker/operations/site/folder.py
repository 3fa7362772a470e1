"""Finding and reading the files of a site."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from botworker.bots.files import MAX_FILE_BYTES, parse_documents, read_text
from botworker.bots.spec import check_shape
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.text import storable
from botworker.knowledge import formats
from botworker.operations.site.shapes import BASES, BOTS, SITE, Document

MAX_BASE_BYTES = 30_000_000
"""Room for as many saved answers as a base can hold."""

_YAML = (".yaml", ".yml")
_LITTER = re.compile(r"(?i)\..*|~\$.*|.*~|thumbs\.db|desktop\.ini")


@dataclass(frozen=True)
class File:
    path: Path
    text: str
    document: Document
    """As it is written, with its variables."""


@dataclass(frozen=True)
class Folder:
    path: Path
    site: File
    bots: dict[str, File]
    bases: dict[str, File]
    uploads: dict[str, dict[str, Path]]
    """For each base, by the upload's name."""


def read_folder(path: Path) -> Folder:
    # Without this sign, `--prune` on a mistyped path would remove everything.
    if not (path / SITE).is_file():
        raise BotworkerError(f"{path} has no {SITE}. `botworker site export {path}` writes one.")
    bots, bases = _named(path, BOTS, MAX_FILE_BYTES), _named(path, BASES, MAX_BASE_BYTES)
    for one in (one for one in _entries(path, path / BOTS) if one.is_dir()):
        raise BotworkerError(f"{one} is a folder. Each bot is one file, {BOTS}/USERNAME.yaml.")
    uploads: dict[str, dict[str, Path]] = {name: {} for name in bases}
    for one in (one for one in _entries(path, path / BASES) if one.is_dir()):
        if one.name.lower() not in bases:
            raise BotworkerError(f"{one} holds uploads, but there is no {one.name}.yaml beside it.")
        uploads[one.name.lower()] |= dict(_uploads_in(path, one))
    return Folder(path, _read(_inside(path, path / SITE), MAX_FILE_BYTES), bots, bases, uploads)


def file_name_of(name: str) -> str:
    """One that stays in its folder, and that is not passed over as litter."""
    name = name.replace("/", "%2F")
    return f"%{name}%" if _LITTER.fullmatch(name) else name


def _name_in(file_name: str) -> str:
    if file_name[0] == file_name[-1] == "%" and _LITTER.fullmatch(file_name[1:-1]):
        file_name = file_name[1:-1]
    return storable(file_name).replace("%2F", "/")


def _named(root: Path, kind: str, limit: int) -> dict[str, File]:
    found: dict[str, File] = {}
    for path in _entries(root, root / kind):
        if path.is_dir() or path.name.lower() == "readme.md":
            continue
        if path.suffix.lower() not in _YAML:
            raise BotworkerError(f"{path} does not end in .yaml. Rename it, or move it elsewhere.")
        if (name := _name_in(path.stem).lower()) in found:
            raise BotworkerError(f"{found[name].path} and {path} both describe {name}.")
        found[name] = _read(path, limit)
    return found


def _read(path: Path, limit: int) -> File:
    text = read_text(path, limit)
    # What a failed copy or merge leaves must not reset a live bot to its defaults.
    if not (documents := parse_documents(text, str(path))):
        raise BotworkerError(f"{path} is empty. If you mean every default, write {{}} in it.")
    if len(documents) > 1 or not isinstance(documents[0], dict):
        raise BotworkerError(f"{path} must hold one mapping, of lines such as `key: value`.")
    try:
        check_shape(documents[0], "a file")
    except Invalid as error:
        raise BotworkerError(f"{path}: {error}.") from None
    return File(path, text, documents[0])


def _uploads_in(root: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    for path in _entries(root, folder):
        if not path.is_file():
            raise BotworkerError(f"{path} is no file. For a tree of files, use a folder source.")
        if path.stat().st_size > formats.MAX_FILE_BYTES:
            raise BotworkerError(f"{path} is larger than {formats.MAX_FILE_BYTES // 10**6} MB.")
        yield _name_in(path.name), path


def _entries(root: Path, folder: Path) -> list[Path]:
    found = sorted(_inside(root, folder).iterdir()) if folder.is_dir() else []
    return [_inside(root, path) for path in found if not _LITTER.fullmatch(path.name)]


def _inside(root: Path, path: Path) -> Path:
    """A link that came with a pull request could make a public upload of `.env`."""
    if path.is_symlink():
        raise BotworkerError(f"{path} is a link. Put the file itself into {root}.")
    return path
