"""The `places` of an activity that overhears: its config, and what can be wrong with them."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from botworker.activities import door
from botworker.activities.unasked import check_places
from botworker.core.bot import Bot
from botworker.core.errors import Invalid
from botworker.core.event import Place


def check_channels(db: Connection, places: Sequence[str]) -> None:
    check_places(db, {f"places.{index}": one for index, one in enumerate(places)})
    for index, one in enumerate(places):
        if Place.parse(one).is_dm:
            raise Invalid({f"places.{index}": f"{one} is a person; name a room or a channel"})


def closed_channels(db: Connection, bot: Bot, places: Sequence[str]) -> Iterator[str]:
    """For `doctor`: the places where the bot can do nothing, each with the reason."""
    if not places:
        yield "it has no places, so it does nothing"
    for written in places:
        try:
            place = door.find_place(db, written)
        except Invalid:
            continue  # `check_channels` reports it.
        if reason := door.outlet_for(place).reason_not_to_post(db, bot, place):
            yield f"{place}: {reason}"
