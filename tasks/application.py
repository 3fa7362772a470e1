"""How Celery is set up."""

from typing import Any

from celery import Celery
from kombu import Queue

from botworker.core.turn import CHAT_QUEUE, SCHEDULED_QUEUE
from config.settings import service_url, settings

UPKEEP_QUEUE = "upkeep"
QUEUES = (CHAT_QUEUE, SCHEDULED_QUEUE, UPKEEP_QUEUE)

RUN_TURN = "botworker.run_turn"
REFRESH_BOTS = "botworker.refresh_bots"
KEEP_HOUSE = "botworker.keep_house"
POLL_FEED = "botworker.poll_feed"

# Redis keeps one list per queue and priority, under these prefixes. Lower is served first.
FIRST, BACKLOG = 0, 9
KEY_PREFIX = "botworker:"
PRIORITY_SEPARATOR = ":"

# Without these, a publish to a Redis that has gone away can hang for good.
REDIS_TIMEOUTS: dict[str, Any] = {"socket_timeout": 10, "socket_connect_timeout": 5}


def _every(seconds: int, task: str) -> dict[str, Any]:
    # No retries: while Redis is away, beat must go on making the bots' turns.
    return {"task": task, "schedule": seconds, "options": {"expires": seconds, "retry": False}}


def _configuration() -> dict[str, Any]:
    return {
        "broker_url": service_url("REDIS_URL"),
        "broker_transport_options": REDIS_TIMEOUTS
        | {
            "global_keyprefix": KEY_PREFIX,
            "priority_steps": [FIRST, BACKLOG],
            # Leases and the sweep recover tasks, so Redis need not keep a copy of each.
            "ack_emulation": False,
            "sep": PRIORITY_SEPARATOR,
        },
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "task_queues": [Queue(name) for name in QUEUES],
        "task_default_queue": UPKEEP_QUEUE,
        "task_acks_late": True,
        "task_ignore_result": True,
        "worker_consumer": "tasks.consumer:BatchingConsumer",
        "worker_pool": "threads",
        "worker_concurrency": settings().concurrency,
        "worker_prefetch_multiplier": 1,
        "worker_disable_rate_limits": True,
        "worker_send_task_events": True,
        # A turn is safe under its lease, whatever happens to the broker.
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_enable_prefetch_count_reduction": False,
        "beat_scheduler": "tasks.scheduler:DatabaseScheduler",
        "beat_schedule": {
            "refresh-bots": _every(60, REFRESH_BOTS),
            "keep-house": _every(300, KEEP_HOUSE),
        },
    }


app = Celery("botworker", include=["tasks.work", "tasks.lifecycle"])
app.add_defaults(_configuration)
