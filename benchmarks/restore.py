"""The fault benchmark's backup, which is taken under load and restored at the end."""

import os
import subprocess
import time

from botworker.operations.restoring import UNCERTAIN
from config.home import Home
from config.settings import programs_folder
from tests.support.processes import BOTWORKER
from tests.support.waiting import wait_for


def succeeds(site, *arguments, **env):
    """Runs a command in a process of its own, which a fault may well make fail."""
    env = {name: value for name, value in (os.environ | site.env | env).items() if value}
    command = [BOTWORKER, *arguments]
    return not subprocess.run(command, env=env, cwd=site.folder, capture_output=True).returncode


class Backup:
    def __init__(self, site, postgres):
        self.site, self.postgres, self.file = site, postgres, str(site.folder / "site.dump")
        # Both commands are for the embedded database, so they are told of the home that holds it.
        Home(site.folder).announce({"DATABASE_URL": site.database_url})
        self._env = {"DATABASE_URL": "", "REDIS_URL": "", "BOTWORKER_HOME": str(site.folder)}
        self._env["BOTWORKER_PROGRAMS"] = str(programs_folder())

    def take(self, after_seconds, in_mid_turn):
        time.sleep(after_seconds)
        with in_mid_turn():
            wait_for(lambda: succeeds(self.site, "backup", self.file, **self._env), "a backup", 600)

    def restore(self):
        """Returns how many turns the backup held as unfinished."""
        for process in self.site.processes:
            process.kill()
        self.postgres.stop()
        is_restored = succeeds(self.site, "restore", self.file, **self._env)
        self.postgres.start().ready()
        assert is_restored, "`botworker restore` has failed"
        for process in [process.start() for process in self.site.processes]:
            process.ready()
        return self.site.value("SELECT count(*) FROM botworker.turns WHERE reason = %s", UNCERTAIN)
