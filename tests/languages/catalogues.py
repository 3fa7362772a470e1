"""Brings the catalogues up to date with the code: `python -m tests.languages.catalogues`.

Name a language after it, such as `nl`, to begin a new catalogue.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po

from botworker.conversations.wording import FILE, _read
from config.languages import SHIPPED, TEMPLATE, language_tag

ROOT = SHIPPED.parents[1]

_KEYWORDS = {"N_": None, "tr": None, "trn": (1, 2)}
_METHODS = {".py": "python", ".js": "javascript", ".html": "jinja2.ext:babel_extract"}
_HEADER = "# The texts of botworker. Copy this file to LANGUAGE.po, as docs/languages.md describes."


def marked_messages() -> Catalog:
    found = Catalog(project="botworker", header_comment=_HEADER, fuzzy=False, charset="utf-8")
    for file, message, comments in _marked():
        where = [(str(file.relative_to(ROOT)), None)]
        added = found.add(message, locations=where, auto_comments=comments)
        added.flags.discard("python-format")  # Babel takes any % for a placeholder.
    return found


def read(file: Path) -> Catalog:
    with file.open("rb") as opened:
        return read_po(opened, abort_invalid=True)


def untranslated(catalogue: Catalog) -> list[str]:
    forms = ((one, one.string if one.pluralizable else [one.string]) for one in catalogue if one.id)
    return [str(one.id) for one, strings in forms if one.fuzzy or not all(strings)]


def _marked() -> Iterator[tuple[Path, str | tuple[str, ...], list[str]]]:
    wording = ROOT / "config" / FILE
    for key in ("crisis_reply", "resources"):
        yield wording, _read(wording)[key], []
    for file in sorted((ROOT / "botworker").rglob("*")):
        if file.suffix in _METHODS and any(f"{name}(" in file.read_text() for name in _KEYWORDS):
            for _, message, comments, _ in extract_from_file(
                _METHODS[file.suffix],
                file,
                _KEYWORDS,
                ["Translators:"],
                {"silent": "false", "template_string": True, "parse_template_string": True},
                strip_comment_tags=True,
            ):
                yield file, message, comments


def write(file: Path, catalogue: Catalog) -> None:
    with file.open("wb") as opened:
        write_po(opened, catalogue, width=100, ignore_obsolete=True, include_lineno=False)


def main(new: list[str]) -> None:
    template = marked_messages()
    if TEMPLATE.exists():  # A new date would change every file at each run.
        template.creation_date = read(TEMPLATE).creation_date
    write(TEMPLATE, template)
    for tag in map(language_tag, new):
        if not (file := SHIPPED / f"{tag}.po").exists():
            write(file, Catalog(tag.replace("-", "_"), header_comment="#", fuzzy=False))
    for file in sorted(SHIPPED.glob("*.po")):
        catalogue = read(file)
        catalogue.update(template, no_fuzzy_matching=True)
        write(file, catalogue)
        print(f"{file.name}: {len(untranslated(catalogue))} to translate")


if __name__ == "__main__":
    main(sys.argv[1:])
