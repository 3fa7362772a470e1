"""Local processes in the shape that pytest-celery expects of a container."""

import os
import signal
import sys
from pathlib import Path

from botworker.hosting.child import Child
from botworker.hosting.program import command_for
from tests.support.waiting import wait_for

BOTWORKER = str(Path(sys.executable).with_name("botworker"))
OUR_VARIABLES = (
    "BOTWORKER_",
    "AI_",
    "OPENAI_",
    "ANTHROPIC_",
    "OLLAMA_",
    "OPENROUTER_",
    "DB_",
    "DISCORD_",
    "SLACK_",
    "TELEGRAM_",
    "MATRIX_",
    "IRC_",
)


def forget_the_developers_settings():
    for name in list(os.environ):
        if name.upper().startswith(OUR_VARIABLES) or name in ("DATABASE_URL", "REDIS_URL"):
            del os.environ[name]


class LocalProcess:
    def __init__(self, child, url=None):
        self.child, self.name, self.url = child, child.name, url
        self.celeryconfig = {"url": url, "host_url": url}
        self.process = None

    @classmethod
    def of_role(cls, role, env, log_file, *arguments):
        """One of botworker's own processes. It is ready when it says so in its log."""

        def is_ready(pid):
            return any(
                " ready " in line and f"pid={pid}" in line
                for line in log_file.read_text().splitlines()
            )

        return cls(Child(role, command_for(role, *arguments), is_ready, log_file, env=env))

    @property
    def pid(self):
        return self.process.pid

    @property
    def status(self):
        return "running" if self.process and self.process.poll() is None else "exited"

    def start(self):
        self.process = self.child.spawn()
        return self

    def ready(self):
        def is_ready():
            assert self.status == "running", f"{self.name} ended:\n{self.logs()}"
            return self.child.is_ready(self.pid)

        return wait_for(is_ready, f"{self.name} to start", timeout=120)

    def logs(self):
        return self.child.log_file.read_text()

    def kill(self, signal="SIGKILL"):
        self.process.send_signal(_number(signal))
        if signal == "SIGKILL":
            self.process.wait()

    def stop(self):
        self.process.send_signal(self.child.stop_signal)
        self.process.wait(90)

    def restart(self, timeout=None):
        self.stop()
        self.start().ready()

    def reload(self):
        """A container caches its status. A process has nothing to reload."""

    def teardown(self):
        # Postgres has children of its own, and shared memory to give back.
        if self.name == "postgres":
            self.stop()
        else:
            self.kill()


def _number(name):
    return signal.Signals[name] if isinstance(name, str) else name
