"""Building the index of our own docs beside `botworker up`, if a bot uses it."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from botworker import database
from botworker.bots.store import list_bots
from botworker.core.text import explanation
from botworker.knowledge import own_docs

log = structlog.get_logger()


@contextmanager
def refreshing_docs_index() -> Iterator[None]:
    """Waits for nothing. A process of its own keeps the model out of the supervisor's memory."""
    if not _is_used():
        yield
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "botworker", "rag", "build-docs"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    )
    reporter = threading.Thread(target=_report, args=(process,), daemon=True)
    reporter.start()
    try:
        yield
    finally:
        process.terminate()
        reporter.join(5)


def _is_used() -> bool:
    with database.connect() as db:
        bots = [bot for bot in list_bots(db) if bot["is_active"]]
    configs = [bot["middleware"] for bot in bots]
    configs += [
        a["config_json"] for bot in bots for a in bot["activities"].values() if a["is_enabled"]
    ]
    return json.dumps(own_docs.NAME) in json.dumps(configs)


def _report(process: subprocess.Popen[str]) -> None:
    output, _ = process.communicate()
    if process.returncode > 0:
        log.warning("docs_index_not_built", cause=explanation(output.strip().rpartition("\n")[2]))
