"""The names of languages, and where their catalogues are."""

import re
from pathlib import Path

ENGLISH = "en"
SHIPPED = Path(__file__).with_name("locales")
TEMPLATE = SHIPPED / "messages.pot"

_TAG = re.compile(r"([a-z]{2,3})((?:[-_][a-z0-9]{2,8})*)(?:\.[\w-]+)?(?:@\w+)?", re.ASCII)


def language_tag(written: str) -> str:
    """`PT_br` and `pt_BR.UTF-8` both become `pt-BR`. What is no tag stays, to be named as wrong."""
    if not (found := _TAG.fullmatch(written.strip().lower())):
        return written.strip()
    rest = found[2].replace("_", "-").split("-")[1:]
    return "-".join([found[1], *(part.title() if part[3:] else part.upper() for part in rest)])


def catalogue_files(tag: str, root: Path) -> list[Path]:
    """Each overrides those before it: `pt-BR` goes over `pt`, and the operator's over ours."""
    parts = tag.split("-")
    wanted = ["-".join(parts[:length]) for length in range(1, len(parts) + 1)]
    return [file for one in wanted for name, file in _catalogues(root) if name == one]


def check_language(tag: str, root: Path) -> None:
    if tag.partition("-")[0] == ENGLISH or catalogue_files(tag, root):
        return
    known = ", ".join(sorted({ENGLISH, *(name for name, _ in _catalogues(root))}))
    if not _TAG.fullmatch(tag.lower()):
        raise ValueError(f"expected a language's code, not its name; use one of {known}")
    raise ValueError(
        f"there is no catalogue for {tag}; use one of {known}, or add config/locales/{tag}.po"
    )


def _catalogues(root: Path) -> list[tuple[str, Path]]:
    folders = dict.fromkeys([SHIPPED.resolve(), (root / "config" / "locales").resolve()])
    files = (file for folder in folders for file in sorted(folder.glob("*.po")))
    return [(language_tag(file.stem), file) for file in files]
