"""One language's translations, read straight from its .po files when it is first spoken."""

import gettext
import io
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from string import Formatter
from typing import Any

import structlog
from babel import Locale, UnknownLocaleError
from babel.messages.catalog import Message
from babel.messages.pofile import read_po
from babel.numbers import format_decimal

from botworker.core.errors import BotworkerError
from config.languages import ENGLISH, TEMPLATE, catalogue_files
from config.settings import settings

log = structlog.get_logger()

PluralRule = Callable[[int], int]
# Unlike a sentence, it begins in lower case and has no full stop.
_CLAUSE = re.compile(r"(?:I |[a-z]).*[^.]")
_PLACEHOLDER = re.compile(r"\{\{\w+\}\}|\{[^{}]*\}|[{}]")
_reading = threading.Lock()


class Catalogue(Formatter):
    """Never fails, since a person in crisis must not depend on a file's syntax."""

    def __init__(self, language: str, files: Sequence[Path]) -> None:
        self.texts: dict[str, str] = {}
        self.problems: list[str] = []
        self._plurals: dict[str, tuple[PluralRule, Sequence[str]]] = {}
        self._language = language
        for file in files:
            try:
                self._add(file)
            except BotworkerError as error:
                self.problems.append(str(error))

    def text(self, message: str) -> str:
        return self.texts.get(message, message)

    def plural(self, one: str, many: str, count: int) -> str:
        with suppress(LookupError, ArithmeticError):
            rule, forms = self._plurals[one]
            return forms[rule(count)]
        return one if count == 1 else many

    def fill(self, text: str, values: Mapping[str, object]) -> str:
        return self.vformat(text, (), values) if values else text

    def format_field(self, value: Any, format_spec: str) -> Any:
        """`{size:,}` groups digits as the language does: to a German, 16,000 is sixteen."""
        if format_spec != ",":
            return super().format_field(value, format_spec)
        return format_decimal(value, locale=self._locale) if self._locale else str(value)

    def retell(self, clause: str) -> str:
        if clause in self.texts:
            return self.texts[clause]
        for pattern, text in self._clauses:
            if found := pattern.fullmatch(clause):
                values = {name: _as_number(value) for name, value in found.groupdict().items()}
                with suppress(ValueError, ArithmeticError):
                    return self.fill(text, values)
        return clause

    def for_scripts(self, path: str) -> dict[str, Any]:
        """The texts that are used under `path`. A browser may not evaluate a plural's rule, so a
        plural comes with the number of its form for each count below 200."""
        found: dict[str, Any] = {}
        for message in _used_under(path):
            if message in self.texts:
                found[message] = self.texts[message]
            elif message in self._plurals:
                rule, forms = self._plurals[message]
                with suppress(ArithmeticError):
                    found[message] = {"forms": forms, "rule": list(map(rule, range(200)))}
        return found

    @cached_property
    def _clauses(self) -> list[tuple[re.Pattern[str], str]]:
        """Those that have placeholders, the most specific first."""
        clauses = (one for one in self.texts if "{" in one and _CLAUSE.fullmatch(one))
        return [(_pattern_of(one), self.texts[one]) for one in sorted(clauses, key=len)[::-1]]

    @cached_property
    def _locale(self) -> Locale | None:
        for tag in (self._language, self._language.partition("-")[0]):
            with suppress(ValueError, UnknownLocaleError):
                return Locale.parse(tag, sep="-")
        return None

    def _add(self, file: Path) -> None:
        try:
            read = read_po(io.StringIO(file.read_text("utf-8-sig")), abort_invalid=True)
            rule = gettext.c2py(read.plural_expr)
        except UnicodeDecodeError:
            raise BotworkerError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
        except Exception as error:  # Babel raises many kinds for a bad header.
            raise BotworkerError(f"{file} cannot be read: {error}") from None
        for message in read:
            ids, forms = _listed(message.id), _listed(message.string)
            if not (ids[0] and all(forms)) or message.fuzzy:
                continue
            if not keeps_placeholders(message):
                wanted = " ".join(sorted(placeholders_in(ids[-1]))) or "none"
                self.problems.append(f"{file}:{message.lineno} needs these placeholders: {wanted}")
            elif message.pluralizable:
                self._plurals[ids[0]] = rule, forms
            else:
                self.texts[ids[0]] = forms[0]


def catalogue_for(language: str) -> Catalogue:
    with _reading:  # Or each turn of a worker's first burst would parse the files for itself.
        return read_catalogue(language)


@lru_cache(maxsize=64)
def read_catalogue(language: str) -> Catalogue:
    files = catalogue_files(language, settings().root)
    catalogue = Catalogue(language, files)
    if not files and language.partition("-")[0] != ENGLISH:
        catalogue.problems.append(f"There is no catalogue for {language}, so English is spoken.")
    for problem in catalogue.problems:
        log.error("translation_ignored", cause=problem)
    return catalogue


@cache
def _used_under(path: str) -> list[str]:
    with TEMPLATE.open("rb") as file:
        messages = read_po(file)
    return [
        _listed(message.id)[0]
        for message in messages
        if any(name.startswith(path) for name, _ in message.locations)
    ]


def placeholders_in(text: str) -> set[str]:
    return set(_PLACEHOLDER.findall(text))


def keeps_placeholders(message: Message) -> bool:
    wanted = placeholders_in(_listed(message.id)[-1])
    return all(placeholders_in(form) == wanted for form in _listed(message.string))


def _listed(forms: str | Sequence[str] | None) -> list[str]:
    return [forms] if isinstance(forms, str) else list(forms or [""])


def _pattern_of(message: str) -> re.Pattern[str]:
    parts = Formatter().parse(message)
    return re.compile(
        "".join(re.escape(text) + (f"(?P<{name}>.+?)" if name else "") for text, name, *_ in parts)
    )


def _as_number(value: str) -> int | str:
    is_number = re.fullmatch(r"[1-9][0-9]{0,2}(,[0-9]{3})*", value)
    return int(value.replace(",", "")) if is_number else value
