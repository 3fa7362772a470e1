"""Celery's consumer, sending Flower its events in batches and losing Redis quietly."""

from typing import Any

from celery.worker.consumer import Consumer

EVENT_DELAY_SECONDS = 0.5


class BatchingConsumer(Consumer):
    """Celery's own publishes after each event, three times a turn, while the turn waits for CPU."""

    hub: Any
    task_consumer: Any
    _flush_events: Any

    def on_ready(self) -> None:
        super().on_ready()
        self.hub.call_repeatedly(EVENT_DELAY_SECONDS, self._flush_events)

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        # Kombu would try to put its tasks back, fail, and leave a file of them. The sweep does it.
        if self.task_consumer:
            self.task_consumer.channel.do_restore = False
        super().on_connection_error_after_connected(exc)

    def on_send_event_buffered(self) -> None:  # type: ignore[override]
        pass
