"""A newcomer's machine: an empty home, no service URLs, and terminals to run commands in."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from botworker.hosting.ports import free_port
from config.home import Home
from tests.support.processes import BOTWORKER
from tests.support.waiting import wait_for

CHECKOUT = Path(__file__).parents[2]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Installation:
    def __init__(self, folder, botworker=BOTWORKER):
        self.folder, self.botworker, self.home = folder, str(botworker), Home(folder / "home")
        self.flower_port, self.log_file = free_port(), folder / "terminal.log"
        self.env = os.environ | {
            "BOTWORKER_HOME": str(self.home.path),
            "BOTWORKER_ROOT": str(folder),
            "BOTWORKER_WEB_PORT": str(free_port()),
            "BOTWORKER_FLOWER_PORT": str(self.flower_port),
            "BOTWORKER_WORKERS": "1",
            "PATH": f"{Path(botworker).parent}{os.pathsep}{os.environ['PATH']}",
        }
        self._started = []

    def close(self):
        for process in reversed(self._started):
            process.terminate()
            process.wait(90)

    def start(self, *command, until, **env):
        """Run a command in the first terminal, and wait until `until` accepts its output."""
        with self.log_file.open("wb") as output:
            process = subprocess.Popen(
                command,
                env=self.env | env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._started.append(process)

        def is_ready():
            assert process.poll() is None, self.output()
            return until(self.output())

        wait_for(is_ready, f"{command} to start", timeout=120)
        return process

    def up(self, **env):
        return self.start(self.botworker, "up", until=lambda said: "Ctrl-C stops" in said, **env)

    def output(self):
        return self.log_file.read_text()

    def cli(self, *arguments, ok=True, **env):
        result = subprocess.run(
            [self.botworker, *map(str, arguments)],
            env=self.env | env,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert (result.returncode == 0) == ok, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    def children(self):
        record = json.loads((self.home.path / "run" / "children.json").read_text())
        return [psutil.Process(pid) for pid, *_ in record]

    def postgres(self):
        lines = (self.home.path / "postgres" / "postmaster.pid").read_text().splitlines()
        return psutil.Process(int(lines[0]))
