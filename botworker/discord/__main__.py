"""The program behind `botworker discord`."""

import asyncio

from botworker.discord.gateway import Gateway
from botworker.hosting.program import running_as
from botworker.operations.heartbeats import start_heartbeat

with running_as("discord"):
    start_heartbeat("discord")
    asyncio.run(Gateway().run())
