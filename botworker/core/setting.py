"""How a bot's setting is presented. The CLI, API, editor and reference all read it from here."""

from dataclasses import dataclass
from typing import Literal

from pydantic.fields import FieldInfo

Section = Literal["identity", "model", "answers", "community"]


@dataclass(frozen=True)
class Setting:
    """Stands in a field's annotation, beside its type and its limits."""

    label: str
    help: str = ""
    section: Section | None = "community"
    """Where the editor shows it. None if the editor has controls that are made for it."""
    option: str = ""
    """Its option in `botworker bots add` and `edit`, if that is not made from its name."""
    page: str = ""
    """The page of the docs that says more."""

    @property
    def description(self) -> str:
        return f"{self.label}. {self.help}".strip()


def setting_of(field: FieldInfo) -> Setting | None:
    return next((mark for mark in field.metadata if isinstance(mark, Setting)), None)
