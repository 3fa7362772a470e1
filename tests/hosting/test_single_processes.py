import json
import sys
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from botworker.core.errors import BotworkerError
from botworker.hosting import program
from botworker.hosting.ports import free_port
from config.settings import SettingsError, home
from tests.support.installation import is_gone
from tests.support.waiting import wait_for


def test_a_daemon_is_ready_when_the_command_returns_and_cleans_up_on_term(own_site, tmp_path):
    pid_file, log_file = tmp_path / "run" / "w.pid", tmp_path / "logs" / "w.log"
    flags = ("--daemon", "--pid-file", pid_file, "--log-file", log_file)
    own_site.cli(
        "worker", *flags, "--concurrency", 3, "--queues", "chat", BOTWORKER_LOG_FORMAT="json"
    )
    daemon = psutil.Process(int(pid_file.read_text()))
    try:
        [(pid, details)] = own_site.sql("SELECT pid, details FROM botworker.processes")
        assert (pid, details["slots"], details["queues"]) == (daemon.pid, 3, ["chat"])
        assert "Already running" in own_site.cli("listener", *flags, ok=False).stderr
    finally:
        daemon.terminate()
        wait_for(lambda: is_gone(daemon), "the daemon to stop")
    assert not pid_file.exists()
    assert own_site.sql("SELECT pid FROM botworker.processes") == []
    assert json.loads(log_file.read_text().splitlines()[0])["process"] == "worker"


def test_a_daemon_that_cannot_start_fails_the_command_with_the_cause(site):
    result = site.cli("worker", "--daemon", "--queues", "chta", ok=False)
    assert "Unknown queue 'chta'" in result.stderr


def test_a_worker_started_with_celerys_own_command_answers(own_site, machine):
    listener = own_site.spawn("listener")
    celery = Path(sys.executable).with_name("celery")
    machine.start(celery, "-A", "tasks", "worker", until=lambda s: " ready " in s, **own_site.env)
    listener.ready()
    assert own_site.ask(own_site.user(), own_site.bot(), "hi").reply == "re: hi"


def test_a_process_gives_up_on_services_that_nobody_starts(environment, monkeypatch, tmp_path):
    environment(BOTWORKER_HOME=tmp_path)
    monkeypatch.setattr(program, "PATIENCE_SECONDS", 0)
    with pytest.raises(SettingsError, match="botworker up"):
        program._wait_for_services()


def test_a_process_waits_as_long_as_the_services_are_being_installed(
    environment, monkeypatch, tmp_path
):
    environment(BOTWORKER_HOME=tmp_path)
    failures = [SettingsError("not yet")] * 2

    def check():
        if failures:
            raise failures.pop()

    monkeypatch.setattr(program, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(program, "check_postgres", check)
    monkeypatch.setattr(program, "check_redis", check)
    with FileLock(home().folder("run") / "up.lock"):
        program._wait_for_services()
    assert failures == []


def test_a_pid_file_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(BotworkerError, match="Cannot write the pid file"),
        program.pid_file(tmp_path / "file" / "x.pid"),
    ):
        pass


def test_an_unreachable_database_gives_one_line_without_the_password(machine):
    url = f"postgresql://me:hunter2hunter2@127.0.0.1:{free_port()}/chat"
    [line] = machine.cli("migrate", ok=False, DATABASE_URL=url).stderr.splitlines()
    assert "Cannot use Postgres (DATABASE_URL)" in line
    assert "hunter2" not in line
