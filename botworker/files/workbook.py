"""Excel workbooks. Only the program that `child.py` starts imports this."""

import io
import re
import zipfile
from datetime import datetime, time

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from botworker.core.language import N_
from botworker.files.blocks import Document, Heading
from botworker.files.tables import table_of

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_ERROR_CELL = re.compile(rb"""(<(?:\w+:)?c\s[^<>]*?\bt=["'])e(?=["'])""")
# Programs other than a spreadsheet often write a formula without its result. An empty text is one.
_NO_RESULT = re.compile(
    rb"""<((?:\w+:)?)c\b(?![^<>]*\bt=["']str)[^<>]*>\s*<\1f\b[^<>]*(?:/>|>[^<]*</\1f>)"""
    rb"\s*(?:<\1v\s*/>|<\1v></\1v>|</\1c>)"
)


def read_workbook(archive: zipfile.ZipFile) -> Document:
    copy, lacks_results = _with_errors_as_text(archive)
    book, document = CalamineWorkbook.from_filelike(copy), Document(MEDIA_TYPE)
    sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    # Whoever shares a workbook may not know what a hidden sheet holds.
    shown = [one for one in sheets if one.visible == SheetVisibleEnum.Visible]
    if len(shown) < len(sheets):
        document.left_out.append(N_("its hidden sheets were not read"))
    if lacks_results:
        document.left_out.append(N_("formulas with no saved result were not read"))
    if any(name.startswith("xl/media/") for name in archive.namelist()):
        document.left_out.append(N_("its pictures were not read"))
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


def _with_errors_as_text(archive: zipfile.ZipFile) -> tuple[io.BytesIO, bool]:
    """calamine gives #DIV/0! as an empty cell. This also says if a formula lacks its result."""
    copy, lacks_results = io.BytesIO(), False
    with zipfile.ZipFile(copy, "w") as written:
        for name in dict.fromkeys(archive.namelist()):
            content = archive.read(name)
            if _SHEET.fullmatch(name):
                # The patterns are slow on a large sheet, so a plain search goes first.
                if b't="e"' in content or b"t='e'" in content:
                    content = _ERROR_CELL.sub(rb"\1str", content)
                if b"<f" in content or b":f>" in content:
                    lacks_results = lacks_results or bool(_NO_RESULT.search(content))
            written.writestr(name, content)
    copy.seek(0)
    return copy, lacks_results


def _written(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # As many digits as Excel keeps, so 0.1 + 0.2 is 0.3.
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
