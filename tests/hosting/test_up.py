import re
import signal
import socket
import stat

import httpx2
import psutil
import psycopg
import pytest
import redis

from tests.support.installation import is_gone
from tests.support.provider import OPENAI_KEY
from tests.support.telegram_server import FakeTelegram, member
from tests.support.waiting import wait_for


def query(machine, sql):
    with psycopg.connect(machine.home.addresses()["DATABASE_URL"]) as connection:
        return [row[0] for row in connection.execute(sql)]


def without_password(url):
    return re.sub(r":[^:@/]+@", "@", url).replace("//@", "//")


def assert_closed_to_strangers(machine):
    urls = machine.home.addresses()
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(without_password(urls["DATABASE_URL"]))
    with (
        redis.Redis.from_url(without_password(urls["REDIS_URL"])) as client,
        pytest.raises(redis.AuthenticationError),
    ):
        client.ping()
    assert stat.S_IMODE(machine.home.path.stat().st_mode) == 0o700
    listening = {
        connection.laddr.ip
        for child in machine.children()
        for connection in child.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}


def assert_a_platform_needs_no_restart(machine, telegram):
    app, alice, file = telegram.bot(), member(), machine.folder / ".env"
    file.write_text("TELEGRAM_TOKEN=1:a-wrong-token\n")
    machine.cli("bots", "edit", "guide", "--activity", "telegram_chat")
    wait_for(lambda: "connection_given_up" in machine.output(), "the gateway to try the token")
    file.write_text(f"TELEGRAM_TOKEN={app.token}\n")
    wait_for(lambda: app.is_polled, "the mended token")

    app.write(alice, "hello")
    command = f"botworker places allow telegram:{alice['id']} --bot guide"
    assert command in app.texts(1)[0]
    assert command in " ".join(machine.cli("doctor").stdout.split())
    machine.cli("places", "allow", f"telegram:{alice['id']}")
    app.write(alice, "hello")
    assert (app.texts(2)[1], app.token in machine.output()) == ("re: hello", False)


@pytest.fixture
def telegram():
    with FakeTelegram() as fake:
        yield fake


def test_up_on_a_new_home_answers_guards_itself_heals_and_stops(machine, provider, telegram):
    up = machine.up(BOTWORKER_LOG_LEVEL="debug", **provider.env | telegram.env)
    address = f"http://127.0.0.1:{machine.flower_port}"
    assert "@guide" in machine.output()
    assert address in machine.output()
    assert query(machine, "SELECT name FROM chat_rooms") == ["Lobby"]
    assert "already running" in machine.cli("up", ok=False).stderr
    assert machine.cli("chat", "hello").stdout == "re: hello\n"
    assert_closed_to_strangers(machine)

    secrets = [OPENAI_KEY, *map(machine.home.secret, ("postgres", "redis", "flower"))]
    login = ("admin", machine.home.secret("flower"))
    with httpx2.Client(base_url=address, trust_env=False, timeout=30) as flower:
        assert flower.get("/api/tasks").status_code == 401
        assert flower.get("/api/tasks", auth=("admin", "admin")).status_code == 401
        wait_for(lambda: "run_turn" in flower.get("/api/tasks", auth=login).text, "the task")
        paths = ("/api/workers?refresh=1", "/api/tasks", "/broker")
        pages = "".join(flower.get(path, auth=login).text for path in paths)
    assert "worker-" in pages

    psutil.Process(int((machine.home.path / "run" / "up-listener.pid").read_text())).kill()
    assert "again" in machine.cli("chat", "again", "--room", "lobby", "--timeout", 60).stdout

    assert len(machine.children()) == 7
    assert_a_platform_needs_no_restart(machine, telegram)

    children = machine.children()
    commands = " ".join(word for child in children for word in child.cmdline())
    up.terminate()
    assert up.wait(60) == 0
    assert len(children) == 8
    assert all(map(is_gone, children))
    assert "Traceback" not in machine.output()
    assert [secret for secret in secrets if secret in machine.output() + pages + commands] == []
    assert "botworker is not running" in machine.cli("status", ok=False).stderr


def test_up_without_a_key_says_how_to_get_a_model_and_keeps_its_data_when_killed(machine):
    up = machine.up()
    assert "OPENAI_API_KEY" in machine.output()
    assert "--local-model" in machine.output()
    assert "no model key is set" in machine.cli("chat", "remember me", ok=False).stderr

    first = machine.postgres()
    first.kill()

    def is_back():
        try:
            return query(machine, "SELECT 1") and machine.postgres().pid != first.pid
        except psycopg.OperationalError:
            return False

    wait_for(is_back, "Postgres to be restarted")
    orphans = machine.children()
    up.kill()
    up.wait()

    up = machine.up()
    assert all(map(is_gone, orphans))
    assert query(machine, "SELECT body FROM chat_messages ORDER BY id")[0] == "remember me"
    assert query(machine, "SELECT name FROM ai_bots") == ["Guide"]
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 0


def test_up_runs_several_named_workers_and_a_listener_that_can_restart_itself(machine, provider):
    machine.up(**provider.env, BOTWORKER_WORKERS="2")
    workers = "SELECT pid FROM botworker.processes WHERE role = 'worker' ORDER BY pid"
    first, second = map(psutil.Process, query(machine, workers))
    assert all("-m tasks worker" in " ".join(one.cmdline()) for one in (first, second))
    assert len(machine.children()) == 8

    first.terminate()
    query(machine, "SELECT pg_notify('botworker', 'restart')")

    wait_for(lambda: machine.output().count("process=listener") >= 3, "the listener's restart")
    wait_for(lambda: len(set(query(machine, workers)) - {first.pid}) == 2, "a new worker")
    assert machine.cli("chat", "hello", "--timeout", 60).stdout == "re: hello\n"
    assert "child=listener" not in machine.output()
    assert "Traceback" not in machine.output()


@pytest.mark.parametrize("flags", [[], ["--daemon"]])
def test_a_busy_port_is_named_with_the_setting_that_moves_it(machine, flags):
    with socket.create_server(("127.0.0.1", machine.flower_port)):
        message = machine.cli("up", *flags, ok=False).stderr
    assert f"127.0.0.1:{machine.flower_port}" in message
    assert "BOTWORKER_FLOWER_PORT" in message


def test_up_outlasts_a_full_disk_and_every_check_names_it(machine, provider):
    up = machine.up(BOTWORKER_MIN_FREE_DISK_MB=str(10**12), **provider.env)
    run = machine.home.path / "run"
    listener = psutil.Process(int((run / "up-listener.pid").read_text()))
    for name in ("children.json.draft", "up-listener.pid"):  # Every write to them now fails.
        (run / name).unlink(missing_ok=True)
        (run / name).symlink_to("/dev/full")

    listener.kill()

    assert machine.cli("chat", "hello", "--timeout", 60).stdout == "re: hello\n"
    assert (up.poll(), "is full" in machine.output()) == (None, True)
    for command in ("doctor", "status"):
        said = machine.cli(command, ok=False, BOTWORKER_MIN_FREE_DISK_MB=str(10**12))
        assert "is full" in said.stdout + said.stderr
    ready = httpx2.get(f"http://127.0.0.1:{machine.env['BOTWORKER_WEB_PORT']}/readyz")
    assert (ready.status_code, ready.json()) == (503, {"error": "The disk is full."})
