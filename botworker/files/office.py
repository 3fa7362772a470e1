"""What Word and Excel files share: a ZIP archive, with parts that neither reader takes."""

import io
import re
import zipfile
from collections.abc import Iterator

from botworker.core.language import N_
from botworker.files.blocks import Document, Unreadable

MAX_UNPACKED_BYTES = 100_000_000


def read_office(content: bytes) -> Document:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(
                N_("it unpacks to more than {size} MB").format(size=MAX_UNPACKED_BYTES // 10**6)
            )
        folders = {name.partition("/")[0] for name in archive.namelist()}
        if "word" in folders:
            from botworker.files.word import read_word

            document = read_word(content, archive)
        elif "xl" in folders:
            from botworker.files.workbook import read_workbook

            document = read_workbook(archive)
        else:
            raise Unreadable(N_("it is an archive, and not a DOCX or XLSX file"))
        document.left_out += _unread_in(archive)
    return document


def _unread_in(archive: zipfile.ZipFile) -> Iterator[str]:
    def any_holds(names: str, sign: bytes) -> bool:
        parts = (name for name in archive.namelist() if re.fullmatch(names, name))
        return any(re.search(sign, archive.read(name)) for name in parts)

    # Whoever shares a file may have forgotten what its comments say.
    if any_holds(r".*/comments?\d*\.xml", rb"<(\w+:)?comment\s"):
        yield N_("its comments were not read")
    has_objects = any_holds(r"\w+/(charts|diagrams|embeddings)/.+", b".")
    if has_objects or any_holds(r"xl/drawings/[^/]+\.xml", b"<a:t>"):
        yield N_("its charts, drawings and embedded files were not read")
