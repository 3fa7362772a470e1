"""The index of botworker's own documentation, which the starter bot answers from."""

import threading
from pathlib import Path

import structlog

from botworker.core.errors import BotworkerError
from config.settings import home

log = structlog.get_logger()

NAME = "botworker:docs"

_refreshing = threading.Lock()
_refreshed: set[Path] = set()


def index_path() -> Path:
    return home().folder("knowledge") / "docs.db"


def documents() -> dict[str, Path]:
    package = Path(__file__).resolve().parents[1]
    # A wheel carries them in the package; a checkout has them beside it.
    base = package / "manual" if (package / "manual").is_dir() else package.parent
    files = [base / "README.md", *sorted(base.glob("docs/*.md"))]
    return {str(file.relative_to(base)): file for file in files}


def ready_index() -> Path | None:
    """Builds or refreshes the index once in a process. An older one serves until that is done.

    None while another thread or process is building the first one.
    """
    from botworker.knowledge.build import BeingBuilt, build_index  # Its parsers are slow to import.

    path = index_path()
    if (path not in _refreshed or not path.exists()) and _refreshing.acquire(blocking=False):
        try:
            build_index(path, documents(), wait_seconds=0)
            _refreshed.add(path)
        except BeingBuilt:
            pass
        except (BotworkerError, OSError) as error:
            if not path.exists():
                raise
            log.warning("docs_index_stale", cause=str(error))
            _refreshed.add(path)
        finally:
            _refreshing.release()
    return path if path.exists() else None
