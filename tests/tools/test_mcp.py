"""Real MCP servers, through a real worker."""

import json
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from botworker.hosting.ports import free_port
from botworker.hosting.redis_server import embedded_redis
from botworker.tools.mcp_file import configured_servers
from tests.conftest import running
from tests.operations.test_personal_data import tables_holding
from tests.support.installation import is_gone
from tests.support.provider import OPENAI_KEY, Say, use
from tests.support.site import Site
from tests.support.waiting import wait_for
from tests.tools.custom_tools import NOTE, lines_in

ODD = str(Path(__file__).with_name("odd_server.py"))
SECRET = "swordfish-0123456789"


@pytest.fixture(scope="module")
def site(new_database, migrated, provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    with (
        running(embedded_redis, folder / "redis") as redis,
        closing(Site(folder, new_database(migrated), redis.url, provider)) as site,
    ):
        site.env |= {"BOTWORKER_TOOL_SECONDS": "4", "ODD_LOGIN": SECRET}
        site.start("listener", "worker")
        yield site
        assert SECRET not in site.logs()


def serve(site, **servers):
    (site.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))


def odd(**more):
    return {"command": sys.executable, "args": [ODD]} | more


def freely(name):
    return {"name": name, "approval": "none"}


def result_of(site, bot, tool, **arguments):
    bot.model.then(use(tool, **arguments), Say("Done."))
    assert site.ask(site.user(), bot, "go").reply == "Done."
    return bot.model.calls[-1].results[0]


def test_a_bot_reads_a_repository_and_the_time_and_has_only_what_it_names(site, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Feed the quagga"], check=True)
    serve(site, git={"command": "mcp-server-git"}, time={"command": "mcp-server-time"})
    bot, repo = site.bot(tools=["git.git_log", "time.*"]), str(tmp_path)

    assert "Feed the quagga" in result_of(site, bot, "git__git_log", repo_path=repo)
    assert "Asia/Tokyo" in result_of(site, bot, "time__get_current_time", timezone="Asia/Tokyo")
    refused = result_of(site, bot, "git__git_create_branch", repo_path=repo, branch_name="new")
    wrong = result_of(site, bot, "git__git_log", repo_path=repo, max_count="many")

    assert set(bot.model.calls[0].tools) == {
        "git__git_log",
        "time__get_current_time",
        "time__convert_time",
    }
    assert ("no tool named" in refused, (tmp_path / ".git/refs/heads/new").exists()) == (
        True,
        False,
    )
    assert wrong.startswith("Bad arguments: $.max_count")


def test_a_tool_that_is_not_marked_as_read_only_needs_a_moderator(site, tmp_path):
    serve(site, odd=odd(), time={"command": "mcp-server-time"})
    bot, file = site.bot(tools=["odd.work", "time.convert_time"]), tmp_path / "worked"
    bot.model.then(use("odd__work", file=str(file), seconds=0))
    message = site.send(site.user(), bot, "go")
    pending = "SELECT id FROM botworker.approvals WHERE bot_id = %s"
    [request] = wait_for(lambda: site.sql(pending, bot.id), "a request")

    report = " ".join(site.cli("doctor", bot.username, ok=False).stdout.split())
    assert "approval moderator: odd.work" in report
    assert ("approval none: time.convert_time" in report, file.exists()) == (True, False)
    site.cli("approvals", "approve", request.id)
    assert (site.turn_for(bot, message).outcome, len(lines_in(file))) == ("replied", 1)


def test_a_child_gets_its_own_secret_and_none_of_ours_and_no_result_shows_it(site):
    serve(site, odd=odd(env={"LOGIN": "${ODD_LOGIN}"}))

    seen = result_of(site, site.bot(tools=[freely("odd")]), "odd__environment")

    assert "LOGIN=[redacted]" in seen
    assert not any(word in seen for word in ("OPENAI", "DATABASE_URL", "ODD_LOGIN", OPENAI_KEY))
    assert tables_holding(site, SECRET) == set()


def test_a_server_that_dies_is_restarted_and_one_that_hangs_is_cut_off(site):
    serve(site, odd=odd())
    bot, other = site.bot(tools=[freely("odd.*")]), site.bot()
    first = psutil.Process(int(result_of(site, bot, "odd__pid")))
    first.kill()
    second = int(result_of(site, bot, "odd__pid"))
    assert "unknown: its server went away" in result_of(site, bot, "odd__die")
    third = psutil.Process(int(result_of(site, bot, "odd__pid")))

    bot.model.then(use("odd__freeze"))
    frozen = site.send(site.user(), bot, "go")
    wait_for(lambda: third.status() == psutil.STATUS_STOPPED, "the freeze")

    assert site.ask(site.user(), other, "hi").reply == "re: hi"
    assert "did not answer within 4 s" in site.turn_for(bot, frozen).reply
    wait_for(lambda: is_gone(third), "the end of the frozen server")
    assert int(result_of(site, bot, "odd__pid")) not in (first.pid, second, third.pid)


def test_a_busy_server_that_takes_one_call_at_a_time_finishes_them_all(site, tmp_path):
    serve(site, odd=odd())
    bot, file = site.bot(tools=[freely("odd")]), tmp_path / "served"
    pid = result_of(site, bot, "odd__pid")
    calls = [("odd__work", {"file": str(file), "seconds": 0.7})] * 8  # Together over the limit.
    bot.model.then(Say("", calls=calls), Say("Done."))

    site.ask(site.user(), bot, "go")

    assert (bot.model.calls[-1].results, len(lines_in(file))) == (["worked"] * 8, 8)
    assert result_of(site, bot, "odd__pid") == pid


def test_a_python_tool_that_hangs_is_given_up_and_reported_and_serves_other_bots(site, tmp_path):
    bot, file = site.bot(tools=[NOTE], weekly_budget_usd=10), tmp_path / "hung"
    calls = [("Note", {"file": str(file), "seconds": 600})] * 10
    bot.model.always(lambda call: Say("Done.") if call.results else Say("", calls=calls))
    for _ in range(3):
        site.send(site.user(), bot, "go")
    site.finished(bot, 3)

    results = [result for call in bot.model.calls for result in call.results]
    assert sum("unknown: it did not answer within 4 s" in result for result in results) == 16
    assert results.count("The tool is not responding. Nothing was run.") == 14
    assert len(lines_in(file)) == 16
    assert result_of(site, site.bot(tools=[NOTE]), "Note", file=str(tmp_path / "f")) == "noted"
    alert = "SELECT 1 FROM botworker.incidents WHERE message ~ 'Note on .* has calls that hang'"
    wait_for(lambda: site.sql(alert), "the alert")


@contextmanager
def http_server(port):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, ODD, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(is_listening, "the server")
            yield process
        finally:
            process.kill()


def test_a_server_over_http_gets_its_header_and_may_restart(site):
    port, bot = free_port(), site.bot(tools=[freely("far.*")])
    headers = {"Authorization": "Bearer ${env:ODD_LOGIN}"}
    serve(site, far={"type": "http", "url": f"http://127.0.0.1:{port}/mcp", "headers": headers})

    with http_server(port):
        assert result_of(site, bot, "far__authorization") == str(len(f"Bearer {SECRET}"))
    with http_server(port) as again:
        assert result_of(site, bot, "far__pid") == str(again.pid)


def test_without_a_server_the_bot_answers_and_the_operator_can_read_why(site):
    crashing = {"command": sys.executable, "args": ["-c", "raise SystemExit('no licence')"]}
    serve(
        site,
        crash=crashing,
        locked=odd(env={"A": "${NOT_SET}"}),
        time={"command": "mcp-server-time"},
    )
    bot = site.bot(tools=["crash.*", "locked.*", "time.typo", "nowhere"])

    assert site.ask(site.user(), bot, "hi").reply == "re: hi"
    listing = site.cli("tools", "list", ok=False)
    doctor = json.loads(site.cli("doctor", bot.username, "--json", ok=False).stdout)

    assert "unavailable just now: nowhere, crash, locked" in bot.model.calls[0].system
    assert all(name in listing.stdout for name in ("time.convert_time", "reminders.add"))
    assert ("no licence" in listing.stderr, "NOT_SET is not set" in listing.stderr) == (True, True)
    assert sum("the tool" in f["message"] for f in doctor if f["level"] == "problem") == 4


def test_a_file_from_another_client_is_read(environment, tmp_path):
    environment(BOTWORKER_ROOT=tmp_path)
    written = """{
        // As an editor saves it.
        "inputs": [],
        "servers": {
            "a": {"type": "stdio", "command": "x", "args": ["${workspaceFolder}", 3],
                  "env": {"DEBUG": true, "PORT": 80, "MODE": "${NOT_SET:-fast}"}, "extra": []},
            "b": {"serverUrl": "http://127.0.0.1/mcp", "disabled": true},
        },
    }"""
    (tmp_path / "mcp.json").write_text("\ufeff" + written, newline="\r\n")

    a, b = configured_servers().values()

    assert (a.command, a.problem) == (["x", str(tmp_path), "3"], None)
    assert a.env == {"DEBUG": "true", "PORT": "80", "MODE": "fast"}
    assert b.problem.endswith("it is disabled")


@pytest.mark.slow
def test_a_worker_loads_no_library_for_tools_or_files_that_it_does_not_use():
    code = "import sys, tasks.work, tasks.lifecycle; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout

    assert "botworker.engine.toolbox" in loaded.split()
    assert not {"mcp", "jsonschema", "json5", "PIL", "pypdf"} & set(loaded.split())
