"""What a bot's config says about open questions."""

from pydantic import Field

from botworker.activities.unasked import PlaceName, UnaskedConfig

LATE_SECONDS = 2 * 3600
"""How long after the wait an answer may still come, such as after an outage."""


class OpenQuestionsConfig(UnaskedConfig):
    places: tuple[PlaceName, ...] = Field((), max_length=200)
    wait_seconds: int = Field(
        600,
        ge=0,
        le=24 * 3600,
        title="Wait (seconds)",
        description="How long people have to answer first. With 0, a forum gets answers at once.",
    )
    review: bool = Field(
        False,
        title="Review",
        description="A moderator gets each draft first, under Drafts and in the staff place.",
    )
