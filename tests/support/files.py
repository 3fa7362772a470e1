"""Small images and documents, made on the spot."""

import io
import zipfile

from PIL import Image


def picture(size=(64, 48), kind="PNG", **options):
    written = io.BytesIO()
    Image.new("RGB", size, "teal").save(written, kind, **options)
    return written.getvalue()


def pdf(*pages):
    """With one line of text on each page."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    writer, written = PdfWriter(), io.BytesIO()
    for line in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 50 700 Td ({line}) Tj ET".encode())
        page[NameObject("/Resources")] = named(Font=named(F=font))
        page.replace_contents(content)
    writer.write(written)
    return written.getvalue()


def docx(heading, paragraph):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    body = f"""<w:document {namespace}><w:body>
        <w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>{heading}</w:t></w:r></w:p>
        <w:p><w:r><w:t>{paragraph}</w:t></w:r></w:p></w:body></w:document>"""
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        archive.writestr("word/document.xml", body)
    return written.getvalue()
