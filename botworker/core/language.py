"""Saying a fixed text in the language that is being spoken.

That is English, except within `speaking`. A turn speaks its bot's language, and a member's page the
site's. So the admin pages and the CLI stay English, although they share code with both.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from config.languages import ENGLISH

if TYPE_CHECKING:
    from botworker.core.catalogue import Catalogue

_spoken = ContextVar("language", default=ENGLISH)


@contextmanager
def speaking(language: str | None) -> Iterator[None]:
    """None is the site's language."""
    token = _spoken.set(language or site_language())
    try:
        yield
    finally:
        _spoken.reset(token)


def spoken() -> str:
    return _spoken.get()


def site_language() -> str:
    from config.settings import settings  # The child that reads a file has no need of them.

    return settings().language or ENGLISH


def N_(message: str) -> str:  # noqa: N802 (gettext's name for it)
    """Marks a text for the catalogues. It stays English until it is given to `tr` or `retold`."""
    return message


def tr(message: str, /, **values: object) -> str:
    """The translation, with its placeholders filled in. An unknown text stays as it is."""
    if catalogue := current_catalogue():
        return catalogue.fill(catalogue.text(message), values)
    return message.format(**values) if values else message


def trn(one: str, many: str, count: int, /, **values: object) -> str:
    """The form that goes with `count`, which is also the placeholder `{count}`."""
    values["count"] = count
    if catalogue := current_catalogue():
        return catalogue.fill(catalogue.plural(one, many, count), values)
    return (one if count == 1 else many).format(**values)


def retold(clause: str) -> str:
    """For a cause that was filled in and stored in English, such as why a file cannot be read."""
    catalogue = current_catalogue()
    return catalogue.retell(clause) if catalogue else clause


def current_catalogue() -> "Catalogue | None":
    if (language := _spoken.get()) == ENGLISH:
        return None
    from botworker.core.catalogue import catalogue_for  # An English site never loads it, or Babel.

    return catalogue_for(language)
