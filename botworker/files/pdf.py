"""A PDF's text, form values and scans. Only the program that `child.py` starts imports this."""

import ctypes
import io
import re
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from botworker.core.language import N_
from botworker.files.blocks import Block, Document, Heading, Unreadable
from botworker.files.images import MAX_SIDE

# A scanner may stamp a line of real text on the picture of a page.
MAX_STAMP_CHARS = 100
MAX_LISTED_PAGES = 10

_NOTES = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_HIGHLIGHT)
# PDFium's marks for a hyphen at which a word was broken over two lines.
_BREAKS_IN_WORDS = str.maketrans("\x02\ufffe", "--", "\r")


def read_pdf(content: bytes, max_pages: int, max_pictures: int) -> Document:
    try:
        pdf = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code == raw.FPDF_ERR_PASSWORD
        reason = N_("it needs a password") if is_locked else N_("it is damaged, or is no PDF")
        raise Unreadable(reason) from None
    if len(pdf) > max_pages:
        cause = N_("it has {total:,} pages, and the limit is {most:,}")
        raise Unreadable(cause.format(total=len(pdf), most=max_pages))
    pdf.init_forms()
    document, unread = Document("application/pdf"), []
    for number, page in enumerate(pdf, 1):
        text = page.get_textpage().get_text_range().translate(_BREAKS_IN_WORDS).strip()
        texts = [*re.split(r"\n\s*\n", text), "\n".join(_filled_in(pdf, page))]
        if _is_scan(page, text):
            if len(document.pictures) < max_pictures:
                document.pictures.append(_picture_of(page))
                texts.append(f"(This page is a scan. It is picture {len(document.pictures)}.)")
            else:
                unread.append(number)
        if any(texts):
            document.parts += [Heading(1, f"Page {number}", f"page={number}")]
            document.parts += map(Block, filter(None, texts))
        page.close()
    if unread and not document.parts:
        raise Unreadable(N_("it holds no text, as is usual for a scan"))
    if unread:
        document.left_out.append(_unread_scans(unread))
    return document


def _filled_in(pdf: Any, page: Any) -> Iterator[str]:
    """A form's values, and what was typed or noted onto the page. Neither is in its text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(note)
        if kind == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
            label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, pdf.formenv, note)
            label = label or _string(raw.FPDFAnnot_GetFormFieldName, pdf.formenv, note)
            value = _string(raw.FPDFAnnot_GetFormFieldValue, pdf.formenv, note)
            field = raw.FPDFAnnot_GetFormFieldType(pdf.formenv, note)
            # Each button of a group has the value of the whole group.
            is_repeat = field == raw.FPDF_FORMFIELD_RADIOBUTTON and not raw.FPDFAnnot_IsChecked(
                pdf.formenv, note
            )
            if value and not is_repeat:
                yield f"{label}: {value}"
        elif kind in _NOTES and (said := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")):
            yield f"Note on the page: {said}"
        raw.FPDFPage_CloseAnnot(note)


def _string(getter: Any, *arguments: Any) -> str:
    """PDFium first says how many bytes of UTF-16 it has, and then fills a buffer with them."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace").replace("\r", "\n").strip()


def _is_scan(page: Any, text: str) -> bool:
    if len(text) > MAX_STAMP_CHARS:
        return False
    if not text:  # Letters may also be drawn as outlines.
        return any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]))
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > page.get_width() * page.get_height() / 4)


def _picture_of(page: Any) -> bytes:
    written = io.BytesIO()
    image = page.render(scale=(MAX_SIDE - 0.5) / max(page.get_size())).to_pil()
    image.convert("RGB").save(written, "JPEG", quality=88)
    return written.getvalue()


def _unread_scans(pages: list[int]) -> str:
    if len(pages) == 1:
        return N_("page {page} is a scan, and was not read").format(page=pages[0])
    more = len(pages) - MAX_LISTED_PAGES
    listed = ", ".join(map(str, pages[:MAX_LISTED_PAGES]))
    if more > 0:
        cause = N_("pages {pages} and {more} more are scans, and were not read")
        return cause.format(pages=listed, more=more)
    return N_("pages {pages} are scans, and were not read").format(pages=listed)
