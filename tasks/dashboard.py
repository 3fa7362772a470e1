"""Flower, behind a login."""

import signal
from contextlib import suppress

from flower.app import Flower
from flower.options import options
from flower.urls import settings as tornado_settings

from botworker.database.heartbeats import start_heartbeat
from botworker.hosting.ports import require_free
from config.settings import flower_password, settings
from tasks.application import app


def serve_flower() -> None:
    require_free(settings().flower_host, settings().flower_port, "BOTWORKER_FLOWER_PORT")
    # Set here, since a command line would show the password to every local user.
    options.basic_auth = [f"admin:{flower_password()}"]
    options.address, options.port = settings().flower_host, settings().flower_port
    options.max_tasks = 1000  # Its history is in memory. Ours is in `botworker turns`.

    flower = Flower(capp=app, options=options, **tornado_settings)
    flower.start_http_server()
    start_heartbeat("flower")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        flower.start()
    flower.stop()
