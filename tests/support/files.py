"""Small images and documents, made on the spot."""

import io
import zipfile

from PIL import Image


def picture(size=(64, 48), kind="PNG", **options):
    written = io.BytesIO()
    Image.new("RGB", size, "teal").save(written, kind, **options)
    return written.getvalue()


SCAN = object()


def pdf(*pages, form=None):
    """With one line of text on each page, or a `SCAN`. The first has the filled-in `form`."""
    from pypdf import PdfWriter
    from pypdf.generic import (
        ArrayObject,
        DecodedStreamObject,
        DictionaryObject,
        NameObject,
        RectangleObject,
        TextStringObject,
    )

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    writer, written = PdfWriter(), io.BytesIO()
    for line in pages:
        if line is SCAN:
            writer.append(io.BytesIO(picture((600, 800), "PDF")))
            continue
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 50 700 Td ({line}) Tj ET".encode())
        page[NameObject("/Resources")] = named(Font=named(F=font))
        page.replace_contents(content)
    fields = ArrayObject()
    for name, value in (form or {}).items():
        field = named(
            Subtype=NameObject("/Widget"),
            FT=NameObject("/Tx"),
            T=TextStringObject(name),
            V=TextStringObject(value),
            Rect=RectangleObject([50, 600, 300, 620]),
        )
        fields.append(writer.add_annotation(0, field).indirect_reference)
        writer.root_object[NameObject("/AcroForm")] = named(Fields=fields)
    writer.write(written)
    return written.getvalue()


def xlsx(sheets, hidden=(), merged=()):
    """`sheets` maps each name to its rows. The ranges in `merged` are on the first."""
    from openpyxl import Workbook

    book, written = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.worksheets[0].merge_cells(cells)
    book.save(written)
    return written.getvalue()


def docx(heading, paragraph, rows=(), **parts):
    """Each of `parts`, such as `header1`, is the XML inside that part of the file."""
    cell = "<w:tc><w:p><w:r><w:t>{}</w:t></w:r></w:p></w:tc>".format
    table = "".join(f"<w:tr>{''.join(map(cell, row))}</w:tr>" for row in rows)
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    body = f"""<w:document {namespace}><w:body>
        <w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>{heading}</w:t></w:r></w:p>
        <w:p><w:r><w:t>{paragraph}</w:t></w:r></w:p>
        {table and f"<w:tbl>{table}</w:tbl>"}</w:body></w:document>"""
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        archive.writestr("word/document.xml", body)
        for name, inside in parts.items():
            root = {"header": "hdr", "footer": "ftr"}.get(name[:6], name)
            archive.writestr(f"word/{name}.xml", f"<w:{root} {namespace}>{inside}</w:{root}>")
    return written.getvalue()
