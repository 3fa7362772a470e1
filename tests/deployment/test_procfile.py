import psutil
import pytest

from tests.support.installation import CHECKOUT, is_gone
from tests.support.waiting import wait_for


@pytest.mark.parametrize("services", ["embedded", "named"])
def test_honcho_runs_the_procfile_to_a_reply(machine, provider, services, request):
    if services == "named":
        machine.env["DATABASE_URL"] = request.getfixturevalue("new_database")()
        machine.env["REDIS_URL"] = request.getfixturevalue("celery_broker").container.url
    honcho = machine.start(
        *("honcho", "--procfile", CHECKOUT / "Procfile", "start"),
        until=lambda said: sum(" ready " in line for line in said.splitlines()) == 6,
        **provider.env,
    )
    assert machine.cli("chat", "hello").stdout == "re: hello\n"
    assert (machine.home.path / "postgres").exists() == (services == "embedded")

    descendants = psutil.Process(honcho.pid).children(recursive=True)
    honcho.terminate()
    wait_for(lambda: all(map(is_gone, descendants)), "every process to stop")
