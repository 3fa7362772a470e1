"""Checking a member's file, and making of it what a model gets. Its content decides its type."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from botworker.attachments.excerpts import excerpt
from botworker.core.errors import BotworkerError
from botworker.core.language import N_
from botworker.core.text import storable
from botworker.files.blocks import as_text
from botworker.files.child import Limits, kind_of, read_in_child
from botworker.files.text import NotText, decoded

MAX_BYTES = 10_000_000
MAX_FILES = 4
MAX_PICTURES = 8
# Each turn searches this text for the parts that bear on its question.
MAX_KEPT_CHARS = 2_000_000
LIMITS = Limits(seconds=15, pages=100, pictures=MAX_PICTURES)
# A large image takes 250 MB while it is decoded.
READ_AT_ONCE = 2

TOO_LARGE = N_("it is larger than {size} MB").format(size=MAX_BYTES // 10**6)
TOO_MANY = N_("a message can have at most {most} files").format(most=MAX_FILES)
UNSUPPORTED = N_(
    "only images (PNG, JPEG, GIF, WebP, HEIC, AVIF), text, and PDF, DOCX and XLSX files can be read"
)

# Always the same few threads, because the allocator keeps the peak of each thread that it serves.
_readers = ThreadPoolExecutor(READ_AT_ONCE, "reading files")


class Unusable(BotworkerError):
    """The message is for the member, and can follow the file's name."""


@dataclass(frozen=True)
class Prepared:
    media_type: str
    content: bytes
    text: str | None = None
    """None for an image."""
    pictures: Sequence[bytes] | None = None
    """The tiles of a long image, or a PDF's scanned pages."""
    left_out: str | None = None
    """What could not be read of it, in words for the member."""


def prepare(content: bytes) -> Prepared:
    if len(content) > MAX_BYTES:
        raise Unusable(TOO_LARGE)
    if not content.strip():
        raise Unusable(N_("it is empty"))
    try:
        return _readers.submit(_read, content).result()
    except NotText:
        raise Unusable(UNSUPPORTED) from None
    except BotworkerError as error:
        raise Unusable(str(error)) from None


def safe_name(name: str) -> str:
    last = storable(name).replace("\\", "/").rpartition("/")[2]
    return "".join(filter(str.isprintable, last)).strip()[-120:] or "file"


def _read(content: bytes) -> Prepared:
    if (kind := kind_of(content)) is None:
        text, left_out = decoded(content)
        return _with_text("text/plain", content, text, left_out=left_out)
    read = read_in_child(kind, content, LIMITS)
    if read.whole_image:
        tiles = read.pictures if len(read.pictures) > 1 else None
        return Prepared(read.media_type, read.whole_image, None, tiles, _joined(read.left_out))
    return _with_text(read.media_type, content, as_text(read.parts), read.pictures, read.left_out)


def _with_text(
    media_type: str,
    content: bytes,
    text: str,
    pictures: Sequence[bytes] = (),
    left_out: Sequence[str] = (),
) -> Prepared:
    if not text.strip():
        raise Unusable(N_("it holds no text"))
    if len(text) > MAX_KEPT_CHARS:
        clause = N_("I can search only {most} million of its {total:,} characters")
        left_out = [*left_out, clause.format(most=MAX_KEPT_CHARS // 10**6, total=len(text))]
        text = excerpt(text, (), MAX_KEPT_CHARS)
    return Prepared(media_type, content, text, pictures or None, _joined(left_out))


def _joined(reasons: Sequence[str]) -> str | None:
    return "; ".join(reasons) or None
