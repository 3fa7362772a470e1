"""Hosts on one machine: network namespaces, each with a slow link that can be cut."""

import asyncio
import subprocess
import threading
import time
from contextlib import closing, suppress

from tests.support.waiting import wait_for


def ip(command, within=()):
    subprocess.run([*within, "ip", *command.split()], check=True)


class Host:
    """It reaches our loopback `ports` at `gateway`, with `delay` seconds each way."""

    def __init__(self, number, ports, delay):
        self.link, self.gateway, self.delay = f"host{number}", f"10.77.{number}.1", delay
        self._holder = subprocess.Popen(
            ["unshare", "--net", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._holder.stdin.write(b"\n")
        self._holder.stdin.flush()
        self._holder.stdout.readline()  # The echo shows that the namespace exists.
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--net"]
        ip(f"link add {self.link} type veth peer name eth0 netns {self._holder.pid}")
        ip(f"address add {self.gateway}/24 dev {self.link}")
        ip(f"link set {self.link} up")
        for command in (f"address add 10.77.{number}.2/24 dev eth0", "link set eth0 up"):
            ip(command, self.enter)
        self._servers = []
        threading.Thread(target=asyncio.run, args=[self._serve(ports)], daemon=True).start()
        wait_for(lambda: len(self._servers) == len(ports), "the relays")

    def partition(self, seconds):
        """Packets vanish, and neither end is told that its connections are gone."""
        ip(f"link set {self.link} down")
        time.sleep(seconds)
        ip(f"link set {self.link} up")

    async def _serve(self, ports):
        for port in ports:
            self._servers.append(await asyncio.start_server(self._relay, self.gateway, port))
        await asyncio.Event().wait()

    async def _relay(self, reader, writer):
        port = writer.get_extra_info("sockname")[1]
        with suppress(OSError), closing(writer):
            answers, requests = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(self._copy(reader, requests), self._copy(answers, writer))

    async def _copy(self, reader, writer):
        # Not every kernel has netem, so the relay adds the delay.
        with suppress(OSError):
            while data := await reader.read(2**16):
                await asyncio.sleep(self.delay)
                writer.write(data)
        writer.close()
