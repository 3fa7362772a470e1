"""What the files of a site hold, beyond a bot's own settings."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from botworker.knowledge.answers.store import MAX_ANSWERS, Answer, Question
from botworker.knowledge.bases.models import AUTO, ModelChoice, Payer
from botworker.knowledge.bases.store import Hours, NewSource
from botworker.operations.questions import MAX_QUESTIONS, NewQuestion

Document = dict[str, Any]
"""The content of one YAML file."""

SITE, BOTS, BASES, SCHEMAS = "site.yaml", "bots", "knowledge", "schemas"


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Room(_Part):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    description: Annotated[
        str,
        StringConstraints(strip_whitespace=True, max_length=255),
        BeforeValidator(lambda written: "" if written is None else written),
    ] = ""
    is_open: bool = True


class SiteFile(_Part):
    rooms: list[Room] = Field([], description="The rooms of the web chat.")


class TestQuestion(NewQuestion, _Part):
    pass


class BotExtras(_Part):
    """What a bot's file holds beside its settings."""

    accepted_places: dict[str, Literal["allowed", "denied"]] = Field(
        {}, description="The decision on each outside place, such as `discord:123: allowed`."
    )
    tests: list[TestQuestion] = Field([], max_length=MAX_QUESTIONS, description="Test questions.")


class SavedAnswer(_Part):
    question: Question | None = None
    answer: Answer


class BaseFile(_Part):
    model: ModelChoice = AUTO
    paid_by: Payer = None
    refresh_hours: Hours = 24
    sources: list[NewSource] = Field([], max_length=1000)
    answers: list[SavedAnswer] = Field([], max_length=MAX_ANSWERS, description="Saved answers.")
