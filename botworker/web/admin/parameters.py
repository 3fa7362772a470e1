"""Parameters that several routes take."""

from typing import Annotated, Literal

from fastapi import Path, Query
from pydantic import BeforeValidator, Field

from botworker.core.turn import Outcome

# A form sends "all" as an empty value.
_BLANK = BeforeValidator(lambda value: None if value == "" else value)
# OpenAPI holds bounds as floats, which are exact only this far.
_MAX_TURN = 2**53 - 1

TurnId = Annotated[int, Path(ge=1, le=_MAX_TURN)]
Before = Annotated[
    int | None, Query(ge=1, le=_MAX_TURN, description="The last page's `next_before`.")
]
BotFilter = Annotated[Annotated[int, Field(ge=1, lt=2**31)] | None, _BLANK, Query()]
OutcomeFilter = Annotated[Outcome | Literal["pending"] | None, _BLANK, Query()]
Days = Annotated[int, Query(ge=1, le=366, description="How many UTC days, ending today.")]
