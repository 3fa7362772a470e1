"""The `middleware` list in an activity's config."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from botworker.errors import Invalid
from botworker.middleware.catalogue import UnknownStep, step_class
from botworker.stored_config import EmptyAsObject, StoredConfig, parse_config

MAX_STEPS = 50


class Entry(StoredConfig):
    name: str = Field("", alias="class")
    config: Annotated[dict[str, Any], EmptyAsObject] = Field(default_factory=dict)
    on_error: Literal["fail", "skip"] = "fail"


class PipelineConfig(StoredConfig):
    """The base of the config of every activity that can reach a model."""

    middleware: tuple[Annotated[Entry, EmptyAsObject], ...] = Field((), max_length=MAX_STEPS)


def check_entries(entries: Sequence[Entry]) -> None:
    """Raise `Invalid`, naming the step and the field, for a pipeline that should not be saved."""
    for index, entry in enumerate(entries):
        where = f"middleware.{index}"
        try:
            step = step_class(entry.name)
        except UnknownStep as error:
            raise Invalid({f"{where}.class": str(error)}) from None
        except Exception as error:
            raise Invalid({f"{where}.class": f"{entry.name} fails to import: {error}"}) from None
        try:
            step.check(parse_config(step.Config, entry.config))
        except Invalid as error:
            named = {field: f"{what} ({step.__name__})" for field, what in error.problems.items()}
            raise Invalid(named).within(f"{where}.config") from None
