"""TCP ports to listen on."""

import random
import socket

from botworker.core.errors import BotworkerError
from config.settings import home

LOOPBACK = "127.0.0.1"


def require_free(host: str, port: int, setting: str) -> None:
    if problem := _bind_error(host, port):
        raise BotworkerError(
            f"Cannot listen on {host}:{port}: {problem}. "
            f"Stop the program that uses the port, or set {setting} to another."
        )


def free_port() -> int:
    # Below the range from which the system picks ports for outgoing connections.
    candidates = random.sample(range(20_000, 32_000), 200)
    return next(port for port in candidates if not _bind_error(LOOPBACK, port))


def port_for(service: str) -> int:
    """The port that a service had last time if it is free, so that clients find it again."""
    record = home().folder("run") / f"{service}.port"
    port = int(record.read_text() or 0) if record.exists() else 0
    if not port or _bind_error(LOOPBACK, port):
        port = free_port()
        record.write_text(str(port))
    return port


def _bind_error(host: str, port: int) -> str | None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        return str(error.strerror).partition(" (")[0]
    return None
