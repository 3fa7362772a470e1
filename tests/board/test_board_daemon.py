import os
import subprocess
import sys

import pytest

from botworker.hosting.board_daemon import PID_FILE, refuse_beside_board_daemon


@pytest.fixture
def pid_file(tmp_path):
    (tmp_path / PID_FILE).parent.mkdir(parents=True)
    return tmp_path / PID_FILE


def test_nothing_starts_while_the_boards_daemon_runs(own_site, pid_file, tmp_path):
    command = [sys.executable, "-c", "import sys; sys.stdin.read()", "scripts/ai_bot_daemon.php"]
    own_site.env["BOTWORKER_ROOT"] = str(tmp_path)
    with subprocess.Popen(command, stdin=subprocess.PIPE) as daemon:
        pid_file.write_text(f"{daemon.pid}\n")

        for role in ("up", "listener"):
            assert f"daemon is running (pid {daemon.pid} in" in own_site.cli(role, ok=False).stderr


@pytest.mark.parametrize("content", ["{ours}", "4194305", "0", "-1", "", "\xff"])
def test_a_pid_file_that_was_left_behind_stops_nothing(environment, pid_file, tmp_path, content):
    environment(BOTWORKER_ROOT=str(tmp_path))
    pid_file.write_text(content.format(ours=os.getpid()))

    assert refuse_beside_board_daemon() is None
