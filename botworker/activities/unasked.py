"""The base of activities by which a bot speaks although nobody has asked it."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field
from sqlalchemy import Connection

from botworker.activities import door
from botworker.activities.activity import Activity
from botworker.core.chat import Incoming
from botworker.core.errors import Invalid
from botworker.core.event import LOCAL, Event, Person, Place
from botworker.core.turn import Ending, Turn
from botworker.middleware.entries import PipelineConfig

PlaceName = Annotated[str, Field(pattern=r"^[a-z0-9_]+:\S+$", max_length=150)]
"""`PLATFORM:ID`. The editor shows a list of them as one line."""
Words = Annotated[str, Field(pattern=r"\S", max_length=16_000)]


class UnaskedConfig(PipelineConfig):
    """The editor shows a field that is a list of models as rows to add and remove."""

    dry_run: bool = Field(
        False,
        title="Dry run",
        description="It posts nothing, and records what it would have posted. Model calls cost.",
    )


class UnaskedActivity(Activity):
    """Its turns run in the scheduled queue, and spend only the bot's share for unasked work.

    What `handle` returns as its reply is subject to the bot's limit of posts an hour, for which
    the turn waits and then runs again from its start. With `dry_run` in the config, the reply is
    recorded and `deliver` is not called. The ending's `writes` still commit, so one that would
    post something looks at `turn.is_rehearsal`.
    """

    Config: ClassVar[Any] = UnaskedConfig
    is_paced: ClassVar[bool] = True
    """False if its posts are for the staff, and so must not wait for the hourly limit."""
    keeps_seconds: ClassVar[float] = 24 * 3600
    """How long one of its turns may wait, if that is longer than the site lets a message wait."""
    sample_hint: ClassVar[str] = "The message is taken as one that the bot has overheard."
    """Tells the operator what to write in the playground."""

    def sample(self, db: Connection, config: Any, message: str) -> Event:
        """The event of a trial, from what the operator wrote. Raises `Invalid`.

        Its turn has `is_dry_run`, so nothing is posted or written, and `handle` must not wait.
        """
        if not message.strip():
            raise Invalid({"message": "write a message to try"})
        return Event("", {}, message)

    def read_sample(self, turn: Turn) -> Incoming | Ending:
        """Takes the place of `read` in a trial. The person is the operator."""
        sample = turn.event["sample"]
        person = Person(LOCAL, sample["user_id"], sample["username"])
        return Incoming(turn.text, person, Place.parse(sample["place"]))


def check_places(db: Connection, places: Mapping[str, str]) -> None:
    """For `check`. The keys are the paths of the fields that name them, such as `places.0`."""
    problems: dict[str, str] = {}
    for path, written in places.items():
        try:
            door.find_place(db, written)
        except Invalid as error:
            problems |= error.within(path).problems
    if problems:
        raise Invalid(problems)
