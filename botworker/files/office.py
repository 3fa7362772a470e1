"""Word documents and spreadsheets. Only the program that `child.py` starts imports this."""

import io
import zipfile
from datetime import datetime, time
from typing import Any

from botworker.core.errors import BotworkerError
from botworker.core.language import N_
from botworker.files.blocks import Document, Heading, Unreadable
from botworker.files.html import read_html
from botworker.files.tables import table_of

MAX_UNPACKED_BYTES = 100_000_000

_OFFICE = "application/vnd.openxmlformats-officedocument"


def read_office(content: bytes) -> Document:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(
                N_("it unpacks to more than {size} MB").format(size=MAX_UNPACKED_BYTES // 10**6)
            )
        folders = {name.partition("/")[0] for name in archive.namelist()}
    if "word" in folders:
        return _word(content)
    if "xl" in folders:
        return _workbook(content)
    raise Unreadable(N_("it is an archive, and not a DOCX or XLSX file"))


def _word(content: bytes) -> Document:
    import mammoth

    pictures: list[Any] = []

    def leave_out(picture: Any) -> list[Any]:
        pictures.append(picture)
        return []

    page = mammoth.convert_to_html(io.BytesIO(content), convert_image=leave_out)
    try:
        parts = list(read_html(page.value))
    except BotworkerError as error:
        raise Unreadable(str(error)) from None
    left_out = [N_("its pictures were not read")] if pictures else []
    return Document(f"{_OFFICE}.wordprocessingml.document", parts, left_out=left_out)


def _workbook(content: bytes) -> Document:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    document = Document(f"{_OFFICE}.spreadsheetml.sheet")
    sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    # Whoever shares a workbook may not know what a hidden sheet holds.
    shown = [one for one in sheets if one.visible == SheetVisibleEnum.Visible]
    if len(shown) < len(sheets):
        document.left_out.append(N_("its hidden sheets were not read"))
    for one in shown:
        sheet = book.get_sheet_by_name(one.name)
        rows = [list(map(_written, row)) for row in sheet.to_python()]
        top, left = sheet.start or (0, 0)
        # A cell that is merged downwards belongs to each of its rows.
        for (first, column), (last, _) in sheet.merged_cell_ranges or ():
            if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
                for row in rows[first - top + 1 : last - top + 1]:
                    row[column - left] = rows[first - top][column - left]
        if table := list(table_of(rows)):
            document.parts += [Heading(1, one.name), *table]
    return document


def _written(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # As many digits as Excel keeps, so 0.1 + 0.2 is 0.3.
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
