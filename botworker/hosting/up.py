"""`botworker up`: the services, the migration, then every process."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from botworker import database
from botworker.accounts.people import ensure_admin
from botworker.bots.store import list_bots
from botworker.core.errors import BotworkerError
from botworker.database.heartbeats import has_heartbeat
from botworker.database.revision import latest_revision, revision_of
from botworker.hosting.board_daemon import refuse_beside_board_daemon
from botworker.hosting.child import Child
from botworker.hosting.docs_index import refreshing_docs_index
from botworker.hosting.local_model import key_of, local_model
from botworker.hosting.ports import port_for, require_free
from botworker.hosting.postgres import embedded_postgres
from botworker.hosting.program import command_for
from botworker.hosting.redis_server import embedded_redis
from botworker.hosting.spares import Spare, fork_spares
from botworker.hosting.supervisor import Supervisor
from botworker.operations.migration import migrate
from botworker.operations.services import check_redis
from botworker.operations.status import NEEDED_ROLES
from botworker.platforms.accounts import needs_gateway
from botworker.providers.selection import HOW_TO_GET_A_MODEL, default_provider
from config.settings import (
    SettingsError,
    configured_services,
    home,
    model_settings,
    public_url,
    reload_settings,
    service_url,
    settings,
)

ROLES = (*NEEDED_ROLES, "web", "gateway", "flower")
# Each has a dozen connections to Postgres, and a board's server may allow only 100.
MOST_WORKERS_BY_DEFAULT = 4
GATEWAY_CHECK_SECONDS = 3

# What the two supervising commands print once they have started everything.
READY_LINES = {
    "up": "botworker is up.",
    "services": "Postgres and Redis are ready, and the database is migrated.",
}


def prepare_children() -> list[Spare]:
    """Call it before anything is opened or locked."""
    return fork_spares(len(ROLES) + _worker_count() - 1)


def run_everything(spares: list[Spare], *, with_local_model: bool) -> None:
    refuse_beside_board_daemon()
    with supervising() as supervisor:
        require_free(settings().flower_host, settings().flower_port, "BOTWORKER_FLOWER_PORT")
        require_free(settings().web_host, settings().web_port, "BOTWORKER_WEB_PORT")
        urls = _start_services(supervisor)
        # The docs are indexed while the rest starts, so that a first question need not wait.
        with refreshing_docs_index():
            if with_local_model:
                urls |= _start_local_model(supervisor)
            home().announce(urls)
            admin_password = _start_processes(supervisor, spares)
            print(_banner(admin_password), flush=True)
            supervisor.watch()


def run_services() -> None:
    with supervising() as supervisor:
        home().announce(_start_services(supervisor))
        print(READY_LINES["services"], flush=True)
        supervisor.watch()


@contextmanager
def supervising() -> Iterator[Supervisor]:
    """Sole use of the home, and a supervisor whose children stop when the block ends."""
    # A process that waits for the services may hold the lock for an instant, to test it.
    lock = FileLock(home().folder("run") / "up.lock", timeout=0.5)
    try:
        lock.acquire()
    except Timeout:
        raise BotworkerError(
            f"botworker is already running in {home().path}. "
            "Stop it first, or set BOTWORKER_HOME to run a second one."
        ) from None
    try:
        home().addresses_file.unlink(missing_ok=True)  # Left by a run that was killed.
        with suppress(KeyboardInterrupt), Supervisor(home().folder("run") / "children.json") as s:
            yield s
    finally:
        home().addresses_file.unlink(missing_ok=True)
        lock.release()


def _start_services(supervisor: Supervisor) -> dict[str, str]:
    """Returns the addresses, by the names of their variables."""
    urls, children = configured_services(), []
    if "DATABASE_URL" not in urls:
        child, urls["DATABASE_URL"] = embedded_postgres(home(), port_for("postgres"))
        children.append(child)
    if "REDIS_URL" not in urls:
        child, urls["REDIS_URL"] = embedded_redis(home(), port_for("redis"))
        children.append(child)
    supervisor.start(*children)
    os.environ.update(urls)
    reload_settings()
    check_redis()
    _migrate()
    return urls


def _migrate() -> None:
    """New migrations run in a process of their own, or Alembic would stay in our memory."""
    with database.connect() as db:
        is_current = revision_of(db) == latest_revision()
    if is_current:
        migrate()
        return
    command = [sys.executable, "-P", "-m", "botworker", "migrate"]
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if done.returncode:
        raise BotworkerError(done.stderr.strip().removeprefix("Error: ") or "The migration failed.")


def _start_local_model(supervisor: Supervisor) -> dict[str, str]:
    child, url = local_model(home(), port_for("model"), model_settings().botworker_local_model)
    supervisor.start(child)
    address = {"BOTWORKER_LOCAL_MODEL_URL": url, "BOTWORKER_LOCAL_MODEL_KEY": key_of(home())}
    os.environ.update(address)
    os.environ.setdefault("BOTWORKER_CALL_SECONDS", "300")  # It serves one call at a time.
    reload_settings()
    return address


def _start_processes(supervisor: Supervisor, spares: list[Spare]) -> str | None:
    """Returns the admin's password, if the account was made just now."""
    more_workers = [_process("worker", f"-{n + 1}") for n in range(1, _worker_count())]
    supervisor.start(*map(_process, NEEDED_ROLES), *more_workers, spares=spares)
    admin_password = ensure_admin()
    # Flower asks the workers about themselves as it starts, and warns if none answers.
    others = ["web", "flower", *(["gateway"] if needs_gateway() else [])]
    supervisor.start(*map(_process, others), spares=spares)
    for unused in spares:
        unused.dismiss()
    if "gateway" not in others:
        threading.Thread(target=_add_gateway_when_needed, args=[supervisor], daemon=True).start()
    return admin_password


def _add_gateway_when_needed(supervisor: Supervisor) -> None:
    """In a thread, since the supervisor must not wait for a Postgres that it has to restart."""
    while True:
        time.sleep(GATEWAY_CHECK_SECONDS)
        with suppress(*database.ERRORS, SettingsError):
            if needs_gateway():
                return supervisor.start_soon(_process("gateway"))


def _worker_count() -> int:
    """A worker fills one core, and Postgres and the listener need most of another to feed it."""
    # An operator who has limited the calls at once must not get several times as many.
    if settings().workers or "concurrency" in settings().model_fields_set:
        return settings().workers or 1
    return min(max(len(os.sched_getaffinity(0)) // 2, 1), MOST_WORKERS_BY_DEFAULT)


def _process(role: str, suffix: str = "") -> Child:
    # A worker finishes its calls, and a gateway stores what it has heard.
    finishing = {"worker": settings().call_seconds, "gateway": 30}.get(role, 0)
    return Child(
        role + suffix,
        command_for(role),
        is_ready=partial(has_heartbeat, role),
        stop_seconds=finishing + 15,
        env={"BOTWORKER_PID_FILE": str(home().folder("run") / f"up-{role}{suffix}.pid")},
    )


def _banner(admin_password: str | None) -> str:
    with database.connect() as db:
        bots = [f"@{bot['username']}" for bot in list_bots(db) if bot["is_active"]]
    password = (
        "BOTWORKER_ADMIN_PASSWORD"
        if settings().admin_password
        else f"in {home().secret_file('flower')}"
    )
    flower = f"http://{settings().flower_host}:{settings().flower_port}"
    web = f"http://{settings().web_host}:{settings().web_port}"
    if admin_password:
        web += f"  (user admin, password {admin_password} - shown only now)"
    lines = {
        "Web": web,
        "Home": home().path,
        "Postgres": _address(service_url("DATABASE_URL")),
        "Redis": _address(service_url("REDIS_URL")),
        "Flower": f"{flower}  (user admin, password {password})",
        "Bots": ", ".join(bots[:10]) + (", …" if len(bots) > 10 else "") or "none yet",
        "Model": default_provider(model_settings()) or f"none yet. {HOW_TO_GET_A_MODEL}.",
    }
    if needs_gateway():
        lines["Places"] = (
            "write to a bot in your server or chat, then accept that place at "
            f"{public_url()}/admin/places or with `botworker places allow`"
        )
    table = "\n".join(f"  {label:<9} {value}" for label, value in lines.items())
    return (
        f"\n{READY_LINES['up']}\n{table}\n\n"
        "Talk to a bot in the web app, or from another terminal with `botworker chat`\n"
        "(in a checkout: scripts/botworker chat). Ctrl-C stops everything.\n"
    )


def _address(url: str) -> str:
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] + parts.path
