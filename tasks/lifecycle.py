"""Logs and heartbeats for Celery's processes, however they were started."""

import gc
import os
import sys
import warnings
from contextlib import suppress
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning

from botworker.database.heartbeats import start_heartbeat
from botworker.hosting.logs import configure_logs
from botworker.operations.alerts.watch import start_watching, start_watching_as_worker
from botworker.providers.pool import warm_up
from config.settings import model_settings


@signals.celeryd_init.connect
def _worker_starting(**_: Any) -> None:
    configure_logs("worker")
    # Its concern is pickled messages, and we accept only JSON.
    warnings.filterwarnings("ignore", "You.re running the worker with superuser", SecurityWarning)
    warm_up(model_settings())
    # Modules live for good. Frozen, they cost no time in each garbage collection.
    gc.freeze()
    # Each thread that waits for the GIL wakes once per interval. Turns yield at every query anyway.
    sys.setswitchinterval(0.1)
    # A thread that wakes must not push aside the one that holds the GIL. Only Linux has this.
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


@signals.worker_ready.connect
def _worker_ready(sender: Any, **_: Any) -> None:
    start_heartbeat(
        "worker",
        slots=sender.controller.concurrency,
        queues=sorted(sender.app.amqp.queues.consume_from),
        models=model_settings().without_secrets(),
    )
    start_watching_as_worker()


@signals.beat_init.connect
def _beat_ready(**_: Any) -> None:
    configure_logs("beat")
    start_heartbeat("beat")
    start_watching()


@signals.setup_logging.connect
def _keep_our_logging(**_: Any) -> None:
    """With a receiver connected, Celery leaves logging alone."""
