"""Each format of a document, read as headings and blocks."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.files.blocks import Block, Heading
from botworker.files.html import read_html
from botworker.files.pdf import pdf_pages
from botworker.knowledge.chunks import Chunk, chunks_of, slug_of

Parts = Iterable[Heading | Block]

MAX_FILE_BYTES = 10_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_PDF_PAGES = 2000
PDF_SECONDS = 300

_FRONT_MATTER = re.compile(r"\A---\n\w[\w-]*:.*?\n---\n", re.DOTALL)
_OWN_ANCHOR = re.compile(r"\s*\{:? ?#([\w-]+) ?\}$")
_MARKDOWN_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
# Listings come first, so that what looks like a component inside one stays.
_MDX_SYNTAX = re.compile(
    r"(^ *```.*?^ *```|`[^`\n]*`)|^(?:import|export) [^\n]*(?:\n[^\n]+)*"
    r"|</?[A-Z][^<>]*>|\{/\*[^*]*\*/\}",
    re.DOTALL | re.MULTILINE,
)


def chunks_in(name: str, content: bytes, suffix: str | None = None) -> list[Chunk]:
    """Raises `BotworkerError` with a reason that can follow the file's name."""
    reader = READERS.get(suffix or PurePosixPath(name).suffix.lower())
    if reader is None:
        raise BotworkerError(UNKNOWN_FORMAT)
    if len(content) > MAX_FILE_BYTES:
        raise BotworkerError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB")
    try:
        chunks = list(chunks_of(name, reader(content)))
    except BotworkerError:
        raise
    except UnicodeDecodeError as error:
        raise BotworkerError(f"it is not UTF-8 (at byte {error.start})") from None
    except Exception as error:  # A damaged file can make a parser raise anything.
        raise BotworkerError(f"it is damaged ({type(error).__name__})") from None
    if not chunks:
        raise BotworkerError("it holds no text")
    return chunks


def _decoded(content: bytes) -> str:
    return storable(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read())


def _paragraphs(text: str) -> Iterator[Block]:
    return map(Block, re.split(r"\n\s*\n", text))


def _markdown(text: str) -> Iterator[Heading | Block]:
    text, seen = _FRONT_MATTER.sub("", text), Counter[str]()
    lines, tokens = text.split("\n"), MarkdownIt().enable("table").disable("inline").parse(text)
    for number, token in enumerate(tokens):
        if token.level or token.map is None or token.type == "hr":
            continue
        own = lines[token.map[0] : token.map[1]]
        if token.type == "heading_open":
            written = _MARKDOWN_LINK.sub(r"\1", tokens[number + 1].content[:500])
            title, chosen = _OWN_ANCHOR.sub("", written), _OWN_ANCHOR.search(written)
            slug = chosen[1] if chosen else slug_of(title)
            yield Heading(int(token.tag[1]), title, f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
        elif token.type == "table_open":
            yield Block("\n".join(own[2:]), header="\n".join(own[:2]))
        else:
            yield Block("\n".join(own), is_code=token.type in ("fence", "code_block"))


def _mdx(content: bytes) -> Parts:
    return _markdown(_MDX_SYNTAX.sub(lambda found: found[1] or "", _decoded(content)))


def _rst(content: bytes) -> Parts:
    from botworker.files.restructured import rst_as_html

    return read_html(rst_as_html(_decoded(content)))


def _pdf(content: bytes) -> Parts:
    for number, page in enumerate(pdf_pages(content, MAX_PDF_PAGES, PDF_SECONDS), 1):
        yield Heading(1, f"Page {number}", f"page={number}")
        yield from _paragraphs(page)


def _docx(content: bytes) -> Parts:
    import mammoth

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise BotworkerError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB")
    page = mammoth.convert_to_html(io.BytesIO(content), convert_image=lambda _image: [])
    return read_html(storable(page.value))


READERS: dict[str, Callable[[bytes], Parts]] = {
    ".md": lambda content: _markdown(_decoded(content)),
    ".markdown": lambda content: _markdown(_decoded(content)),
    ".mdx": _mdx,
    ".rst": _rst,
    ".txt": lambda content: _paragraphs(_decoded(content)),
    ".html": lambda content: read_html(_decoded(content)),
    ".htm": lambda content: read_html(_decoded(content)),
    ".pdf": _pdf,
    ".docx": _docx,
}
UNKNOWN_FORMAT = f"it does not end in one of {', '.join(READERS)}"
