"""The program behind `botworker gateway`."""

from config import quick_start  # noqa: F401

# isort: split
import asyncio
import sys

from botworker.database.heartbeats import start_heartbeat
from botworker.hosting.program import running_as
from botworker.platforms.gateway import Gateway

with running_as(sys.argv[1]):
    start_heartbeat(sys.argv[1])
    asyncio.run(Gateway().run())
