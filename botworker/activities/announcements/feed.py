"""The activity that posts the new items of RSS and Atom feeds."""

from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import Annotated, Any

from pydantic import Field, StringConstraints
from sqlalchemy import Connection, text

from botworker.activities.announcements.announcing import Announcement, AnnouncingActivity
from botworker.activities.unasked import UnaskedConfig
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.event import Event

DEFAULT_TEXT = "{{title}} {{link}}"
FAILURES_BEFORE_ALERT = 3

_STATES = text("SELECT * FROM botworker.feeds WHERE bot_id = :bot_id ORDER BY name")


class Source(Announcement):
    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = Field(
        title="Address of the feed"
    )
    every: int = Field(900, ge=1, le=7 * 24 * 3600, title="Look every (seconds)")

    @property
    def template(self) -> str:
        return super().template or DEFAULT_TEXT


class FeedConfig(UnaskedConfig):
    feeds: list[Source] = Field(default_factory=list, max_length=100)


class Feed(AnnouncingActivity):
    type, label, noun = "feed", "Feeds", "feed"
    Config = FeedConfig
    sample_hint = "Write a feed's name, or nothing for the first. Its newest item is tried."

    def sample(self, db: Connection, config: Any, message: str) -> Event:
        from botworker.activities.announcements.feed_items import download

        feeds = self.entries(config)
        source: Source | None = feeds.get(message.strip() or next(iter(feeds), ""))
        if source is None:
            advice = f"write one of {', '.join(feeds)}" if feeds else "add a feed first"
            raise Invalid({"message": advice})
        try:
            items = download(source.url).items
        except BotworkerError as error:
            raise Invalid({"message": f"{source.name} cannot be read: {error}"}) from None
        if not items:
            raise Invalid({"message": f"{source.name} has no items"})
        return source.event_for("", items[-1].values)

    def check(self, db: Connection, config: Any) -> None:
        from botworker.network.fetching import FetchFailed, check_url

        super().check(db, config)
        for index, source in enumerate(FeedConfig.parse(config).feeds):
            try:
                check_url(source.url)
            except FetchFailed as error:
                raise Invalid({f"feeds.{index}.url": str(error)}) from None

    def facts(self, db: Connection, bot_id: int) -> dict[str, str]:
        found = {}
        for feed in db.execute(_STATES, {"bot_id": bot_id}):
            when = feed.read_at and f"last read {feed.read_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
            since = f"; the last try failed: {feed.problem}" if feed.problem else ""
            found[f"feed {feed.name}"] = (when or "not read yet") + since
        return found

    def source_troubles(
        self, db: Connection, bot_id: int, entries: Mapping[str, Any]
    ) -> Iterator[str]:
        for feed in db.execute(_STATES, {"bot_id": bot_id}):
            if feed.name in entries and feed.failures >= FAILURES_BEFORE_ALERT:
                yield f"the feed {feed.name} keeps failing: {feed.problem}"
