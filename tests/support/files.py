"""Small images and PDFs, made on the spot."""

import io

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
