"""The record of what an apply does, for the operator to read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from botworker.bots.files import as_yaml
from botworker.bots.versions import diff_of_lines
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.text import redacted
from botworker.operations.site.folder import File
from botworker.operations.site.secrets import with_masks
from botworker.operations.site.shapes import Document

Action = Literal["add", "change", "remove", "keep"]


@dataclass(frozen=True)
class Change:
    action: Action
    """`keep` is for what the files lack, and only `--prune` removes."""
    what: str
    diff: str = ""
    consequences: Sequence[str] = ()


@dataclass
class Changes:
    prunes: bool
    mask_key: str
    made: list[Change] = field(default_factory=list)

    def add(self, what: str) -> None:
        self._note("add", what)

    def change(
        self, what: str, before: Document, after: Document, consequences: Sequence[str] = ()
    ) -> None:
        shown = (with_masks(one, self.mask_key)[0] for one in (before, after))
        diff = diff_of_lines(*(as_yaml([one]).splitlines() for one in shown))
        self._note("change", what, diff if before else "", consequences)

    def removes(self, what: str) -> bool:
        """For something that the files lack. Whether it is to go."""
        self._note("remove" if self.prunes else "keep", what)
        return self.prunes

    def _note(self, action: Action, what: str, diff: str = "", said: Sequence[str] = ()) -> None:
        self.made.append(Change(action, redacted(what), redacted(diff), said))


class Refused(BotworkerError):
    """A file cannot be applied. The message names it."""


@contextmanager
def blaming(file: File, *path: Any) -> Iterator[None]:
    """Names the file, and the place in it, in any complaint."""
    try:
        yield
    except Refused:
        raise
    except BotworkerError as error:
        invalid = error if isinstance(error, Invalid) else Invalid({"": str(error)})
        found = invalid.within(".".join(map(str, path))) if path else invalid
        raise Refused(redacted(f"{file.path}: {str(found).rstrip('.')}.")) from None


def check_unique(keys: Sequence[Any], path: str) -> None:
    first: dict[Any, int] = {}
    for index, key in enumerate(keys):
        if first.setdefault(key, index) != index:
            raise Invalid({f"{path}.{index}": f"it repeats {path}.{first[key]}"})


def quoted(words: str) -> str:
    words = " ".join(redacted(words).split())
    return f"“{words[:60]}{'…' if len(words) > 60 else ''}”"
