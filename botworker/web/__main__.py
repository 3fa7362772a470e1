"""The program behind `botworker web`."""

from config import quick_start  # noqa: F401

# isort: split
import signal
import socket

import uvicorn

from botworker.accounts.people import ensure_admin
from botworker.database.heartbeats import start_heartbeat
from botworker.hosting.ports import require_free
from botworker.hosting.program import running_as
from botworker.web.app import create_app
from botworker.web.chat.hub import hub
from config.settings import settings


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        hub.close()
        await super().shutdown(sockets)


with running_as("web"):
    host, port = settings().web_host, settings().web_port
    require_free(host, port, "BOTWORKER_WEB_PORT")
    if password := ensure_admin():
        print(f"Log in as admin with the password {password} (shown only now).", flush=True)
    config = uvicorn.Config(
        create_app(),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=2048) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        start_heartbeat("web")
        _Server(config).run([listening])
