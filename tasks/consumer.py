"""Celery's consumer, sending Flower its events in batches."""

from typing import Any

from celery.worker.consumer import Consumer

EVENT_DELAY_SECONDS = 0.5


class BatchingConsumer(Consumer):
    """Celery's own publishes after each event, three times a turn, while the turn waits for CPU."""

    hub: Any
    _flush_events: Any

    def on_ready(self) -> None:
        super().on_ready()
        self.hub.call_repeatedly(EVENT_DELAY_SECONDS, self._flush_events)

    def on_send_event_buffered(self) -> None:  # type: ignore[override]
        pass
