"""The listener's loop. A notification only wakes it; what to do is always read from the tables."""

import os
import signal
import sys
import time
from importlib import import_module
from typing import NoReturn

import kombu.exceptions
import redis
import structlog

from botworker import database
from botworker.bots.roster import Roster
from botworker.database.heartbeats import start_heartbeat
from botworker.engine import dispatch, recovery
from botworker.operations.status import RESTART
from config.settings import alert_urls
from tasks import queues

log = structlog.get_logger()

SWEEP_SECONDS = 1.0
# How soon to look again at a backlog. It doubles while the workers take nothing.
BACKLOG_SECONDS = 0.02
# On a busy site, fewer and larger passes leave more CPU to the workers.
GATHER_SECONDS = 0.04


def listen_forever() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    start_heartbeat("listener")
    if alert_urls():  # Beat watches too. Someone has to notice when beat itself is gone.
        import_module("botworker.operations.alerts.watch").start_watching()
    pause = 0.0
    while True:
        started = time.monotonic()
        try:
            with database.outage_logged():
                _listen()
        except (redis.RedisError, kombu.exceptions.OperationalError) as error:
            log.warning("redis_unavailable", cause=str(error))
        pause = 0.25 if time.monotonic() - started > 10 else min(pause * 2 + 0.25, 3)
        time.sleep(pause)


def _listen() -> NoReturn:
    with database.open_connection() as notifications:
        # LISTEN comes before the first look, so nothing falls between the two.
        notifications.execute(f"LISTEN {database.CHANNEL}")
        roster, next_sweep, patience = Roster(), 0.0, SWEEP_SECONDS
        while True:
            if time.monotonic() >= next_sweep:
                notifications.execute("SELECT 1")  # A dead connection looks like a quiet one.
                recovery.sweep(queues.oldest_in)
                next_sweep = time.monotonic() + SWEEP_SECONDS

            tickets, more = dispatch.advance(roster)
            if tickets:
                queues.publish(tickets)
            if any(not ticket.is_alone for ticket in tickets):
                time.sleep(GATHER_SECONDS)

            patience = BACKLOG_SECONDS if more else min(patience * 2, SWEEP_SECONDS)
            timeout = max(min(patience, next_sweep - time.monotonic()), 0)
            if heard := list(notifications.notifies(timeout=timeout, stop_after=1)):
                heard += notifications.notifies(timeout=0)  # One pass serves them all.
            if any(notification.payload == RESTART for notification in heard):
                _restart()


def _restart() -> NoReturn:
    """Keeps the process id, so it needs no supervisor and alarms none."""
    log.info("restarting")
    database.disconnect()
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
