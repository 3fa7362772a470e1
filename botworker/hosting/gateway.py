"""The program behind `botworker gateway`."""

from config import quick_start  # noqa: F401

# isort: split
import asyncio

from botworker.database.heartbeats import start_heartbeat
from botworker.hosting.program import running_as
from botworker.platforms.gateway import Gateway

with running_as("gateway"):
    start_heartbeat("gateway")
    asyncio.run(Gateway().run())
