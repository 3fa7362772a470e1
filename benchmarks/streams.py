"""How long a message takes to reach 200 open chat streams: python -m benchmarks.streams"""

import asyncio
import statistics
import time
from contextlib import closing

import aiohttp
import psutil

from benchmarks.stack import machine, running_stack
from botworker.hosting.ports import free_port
from tests.web.conftest import Web

STREAMS = 200
ROUNDS = 20
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"


async def arrival(response, marker):
    async for line in response.content:
        if marker.encode() in line:
            return time.perf_counter()
    raise AssertionError(f"a stream ended before {marker}")


async def measure(web):
    site, process = web.site, psutil.Process(web.process.pid)
    people, room = [web.person() for _ in range(STREAMS)], site.room()

    def report(when):
        memory = process.memory_info().rss / 2**20
        print(f"{when}: {site.value(CONNECTIONS)} database connections in all,", end=" ")
        print(f"web has {process.num_threads()} threads and {memory:.0f} MiB")

    report("No streams")
    async with aiohttp.ClientSession(web.url, connector=aiohttp.TCPConnector(limit=0)) as http:
        streams = [await http.get("/api/chat/stream", cookies=dict(p.http.cookies)) for p in people]
        await asyncio.gather(*(arrival(stream, "event: ready") for stream in streams))
        slowest = []
        for number in range(ROUNDS):
            body, start = f"round {number}.", time.perf_counter()
            site.send(people[0], room, body)
            times = await asyncio.gather(*(arrival(stream, body) for stream in streams))
            slowest.append((max(times) - start) * 1000)
        report(f"{STREAMS} streams")
    print(f"All {STREAMS} streams got all {ROUNDS} messages. From INSERT to the last stream:")
    print(f"median {statistics.median(slowest):.0f} ms, worst {max(slowest):.0f} ms")


def main():
    print(machine())
    with (
        running_stack(BOTWORKER_WEB_PORT=str(free_port())) as stack,
        closing(Web(stack.site)) as web,
    ):
        asyncio.run(measure(web))


if __name__ == "__main__":
    main()
