"""The embedded Redis: on loopback, behind a password, and with nothing on disk."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from botworker.hosting.child import Child
from botworker.hosting.ports import LOOPBACK
from botworker.hosting.programs import install
from config.home import Home, write_private

_CONFIG = """\
bind {host}
port {port}
requirepass {password}
save ""
maxmemory-policy noeviction
"""


def embedded_redis(home: Home, port: int) -> tuple[Child, str]:
    """The server to run, and its URL."""
    programs = install("redis-8", ["redis-server 8.*"])
    password = home.secret("redis")
    config = home.folder("run") / "redis.conf"
    write_private(config, _CONFIG.format(host=LOOPBACK, port=port, password=password))
    url = f"redis://:{password}@{LOOPBACK}:{port}/0"
    server = Child(
        "redis",
        [programs / "redis-server", config],
        is_ready=lambda _pid: _answers(url),
        log_file=home.folder("logs") / "redis.log",
        env={"LC_ALL": "C"},  # It refuses to start under a locale that is not installed.
        options={"cwd": config.parent},
    )
    return server, url


def _answers(url: str) -> bool:
    try:
        with redis.Redis.from_url(url, socket_timeout=2, retry=Retry(NoBackoff(), 0)) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False
