"""Checking a member's file, and making of it what a model gets. Its content decides its type."""

import io
import threading
from dataclasses import dataclass

from botworker.core.errors import BotworkerError
from botworker.core.text import shortened, storable
from botworker.files.pdf import pdf_pages

MAX_BYTES = 10_000_000
MAX_FILES = 4
MAX_PIXELS = 52_000_000
MAX_PAGES = 100
MAX_SIDE = 1024
MAX_TEXT_CHARS = 12_000
PDF_SECONDS = 15

TOO_LARGE = f"it is larger than {MAX_BYTES // 10**6} MB"
TOO_MANY = f"a message can have at most {MAX_FILES} files"
UNSUPPORTED = "only images (PNG, JPEG, GIF, WebP), PDFs and UTF-8 text can be read"

# A large image takes 200 MB while it is decoded.
_decoding = threading.Semaphore(2)


class Unusable(BotworkerError):
    """The message is for the member, and can follow the file's name."""


@dataclass(frozen=True)
class Prepared:
    media_type: str
    content: bytes
    text: str | None = None
    """None for an image."""


def prepare(content: bytes) -> Prepared:
    if len(content) > MAX_BYTES:
        raise Unusable(TOO_LARGE)
    if not content.strip():
        raise Unusable("it is empty")
    with _decoding:
        if content.startswith(b"%PDF-"):
            return _pdf(content)
        return _image(content) or _text(content)


def safe_name(name: str) -> str:
    last = storable(name).replace("\\", "/").rpartition("/")[2]
    return "".join(filter(str.isprintable, last)).strip()[-120:] or "file"


def _pdf(content: bytes) -> Prepared:
    try:
        pages = pdf_pages(content, MAX_PAGES, PDF_SECONDS)
    except BotworkerError as error:
        raise Unusable(str(error)) from None
    return Prepared("application/pdf", content, shortened("\n\n".join(pages), MAX_TEXT_CHARS))


def _text(content: bytes) -> Prepared:
    # A stray byte in a long log is no reason to refuse it.
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if text.count("\ufffd") + text.count("\0") > len(text) / 20:
        raise Unusable(UNSUPPORTED)
    return Prepared("text/plain", content, shortened(storable(text), MAX_TEXT_CHARS))


def _image(content: bytes) -> Prepared | None:
    """Upright, shrunk, and written anew from its pixels alone, so that no metadata is left."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = None  # Ours is lower, and is checked before anything is decoded.
    try:
        with Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF", "WEBP")) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Unusable(f"it has more than {MAX_PIXELS // 10**6} million pixels")
            is_photo = opened.format in ("JPEG", "MPO")
            opened.draft("RGB", (MAX_SIDE, MAX_SIDE))
            image = ImageOps.exif_transpose(opened).convert("RGBA")
    except UnidentifiedImageError:
        return None
    except (OSError, ValueError, SyntaxError):
        raise Unusable("the image is damaged") from None
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    flat, written = Image.new("RGB", image.size, "white"), io.BytesIO()
    flat.paste(image, mask=image)
    flat.save(written, "JPEG" if is_photo else "PNG", quality=88)
    return Prepared("image/jpeg" if is_photo else "image/png", written.getvalue())
