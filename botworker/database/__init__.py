"""Connections to Postgres."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import psycopg
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row
from sqlalchemy import Connection, Engine
from sqlalchemy.dialects.postgresql.base import PGDialect

from botworker.core.text import explanation
from config.settings import service_url, settings

P = ParamSpec("P")
T = TypeVar("T")

CHANNEL = "botworker"

ERRORS = (psycopg.Error, sqlalchemy.exc.SQLAlchemyError)

# SQLSTATEs, or their first characters. Postgres is away, restarting, out of connections or disk,
# ended an idle session, or picked us as a deadlock's victim. None is the statement's fault.
_UNAVAILABLE = ("08", "28", "3D000", "57P", "53100", "53300", "25P03", "40")
# A time-out of a statement or a lock, which may pass or may come back every time.
_TIMED_OUT = ("57014", "55P03")

# Without these a half-open socket looks like a quiet server for two hours.
_CONNECTION_DEFAULTS = {
    "application_name": "botworker",
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}

_pools: dict[str, tuple[Engine, Engine]] = {}
_first_use = threading.Lock()


class Statement:
    """SQL that runs for every turn. It goes straight to psycopg, which saves half its CPU."""

    def __init__(self, sql: str) -> None:
        dialect = PGDialect(paramstyle="pyformat")  # type: ignore[no-untyped-call]
        self._sql = str(sqlalchemy.text(sql).compile(dialect=dialect))

    def all(self, db: Connection, values: Mapping[str, Any] | None = None) -> list[Any]:
        driver: Any = db.connection.driver_connection
        # A cursor that repeats its statement keeps the converters that it has looked up.
        if (cursor := db.info.get(self)) is None:
            cursor = db.info[self] = driver.cursor(row_factory=namedtuple_row)
        try:
            cursor.execute(self._sql, values or {})
        except psycopg.Error:
            if driver.broken:
                db.exec_driver_sql("SELECT")  # Fails too, and tells the pool to drop them all.
            raise
        return cursor.fetchall() if cursor.rownumber is not None else []

    def first(self, db: Connection, values: Mapping[str, Any]) -> Any:
        return next(iter(self.all(db, values)), None)


def open_connection() -> psycopg.Connection[Any]:
    """A connection outside the pool, in autocommit mode."""
    options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(service_url("DATABASE_URL"))
    connection = psycopg.connect(autocommit=True, **options)
    # The time-out frees the locks of a process that froze in mid-transaction.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'; SET jit = off")
    return connection


def connect() -> Connection:
    """A pooled connection on which each statement commits by itself."""
    return _engines("work")[0].connect()


def connect_for_upkeep() -> Connection:
    """Like `connect`, from a pool of its own, so that leases never queue behind turns."""
    return _engines("upkeep")[0].connect()


def transaction() -> AbstractContextManager[Connection]:
    return _engines("work")[1].begin()


def disconnect() -> None:
    """Close the pools. The next use opens new ones."""
    while _pools:
        _pools.popitem()[1][0].dispose()


def is_unavailable(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    if isinstance(cause, psycopg.Error) and cause.sqlstate:
        return cause.sqlstate.startswith(_UNAVAILABLE)
    return isinstance(cause, psycopg.OperationalError | sqlalchemy.exc.TimeoutError)


def may_pass(error: BaseException) -> bool:
    """Whether work that costs nothing to repeat is worth repeating."""
    sqlstate = getattr(getattr(error, "orig", error), "sqlstate", None)
    return is_unavailable(error) or sqlstate in _TIMED_OUT


def cause_of(error: BaseException) -> str:
    """What Postgres or its driver said, without the statement and its parameters."""
    return explanation(str(getattr(error, "orig", error)).partition("\n")[0])


@contextmanager
def outage_logged(**fields: object) -> Iterator[None]:
    """Leave the block with one log line if Postgres is away. For work that comes round again."""
    try:
        yield
    except Exception as error:
        if not may_pass(error):
            raise
        import structlog  # Slow to import, and a short command needs it for nothing else.

        structlog.get_logger().warning("postgres_unavailable", cause=cause_of(error), **fields)


def retried(write: Callable[P, T]) -> Callable[P, T]:
    """Repeat an idempotent write through a restart of Postgres, so that paid work is kept."""

    @wraps(write)
    def first_try(*args: P.args, **kwargs: P.kwargs) -> T:
        # Outside tenacity, whose set-up costs as much as a query.
        try:
            return write(*args, **kwargs)
        except ERRORS as error:
            if not may_pass(error):
                raise
        import tenacity

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_unavailable),
            stop=tenacity.stop_after_delay(30),
            wait=tenacity.wait_random_exponential(0.1, max=2),
            reraise=True,
        )(write, *args, **kwargs)

    return first_try


def _engines(pool: str) -> tuple[Engine, Engine]:
    # Without the lock, threads that start together would each build a pool.
    with _first_use:
        if pool not in _pools:
            engine = sqlalchemy.create_engine(
                "postgresql+psycopg://",
                creator=open_connection,
                isolation_level="AUTOCOMMIT",
                pool_size=settings().database_connections if pool == "work" else 1,
                max_overflow=0,
                pool_use_lifo=True,
                hide_parameters=True,
                use_native_hstore=False,
            )
            _pools[pool] = engine, engine.execution_options(isolation_level="READ COMMITTED")
        return _pools[pool]
