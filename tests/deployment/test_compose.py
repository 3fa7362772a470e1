"""No engine runs here. Compose resolves the file, and its commands run as local processes."""

import json
import os
import re
import shutil
import subprocess

import pytest

from botworker.hosting.programs import install
from botworker.hosting.up import ROLES
from config.settings import settings
from tests.support.installation import CHECKOUT


@pytest.fixture
def resolve(tmp_path):
    compose = install("docker-compose", ["docker-compose"]) / "docker-compose"
    project = tmp_path / "project"
    project.mkdir()
    shutil.copy(CHECKOUT / "docker-compose.yml", project)

    def services(env_file=None):
        if env_file:
            (project / ".env").write_text(env_file)
        command = [compose, "config", "--format", "json"]
        output = subprocess.check_output(command, cwd=project, env={"HOME": str(project)})
        return json.loads(output)["services"]

    return services


def test_only_the_web_app_and_flower_are_published_and_only_on_loopback(resolve):
    services = resolve()
    published = [(name, p["host_ip"]) for name, s in services.items() for p in s.get("ports", ())]
    assert published == [("flower", "127.0.0.1"), ("web", "127.0.0.1")]
    assert services["flower"]["environment"]["BOTWORKER_FLOWER_HOST"] == "0.0.0.0"
    assert "BOTWORKER_ADMIN_PASSWORD" not in services["flower"]["environment"]


def test_processes_follow_the_migration_restart_and_may_finish_a_call(resolve):
    services = resolve()
    for service in map(services.get, ROLES):
        assert service["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
        assert service["restart"] == "unless-stopped"
        minutes, seconds = re.fullmatch(r"(\d+)m(\d+)s", service["stop_grace_period"]).groups()
        assert int(minutes) * 60 + int(seconds) > settings().call_seconds
    assert not services["worker"].keys() & {"container_name", "hostname", "ports"}


def test_an_env_file_gives_keys_and_passwords_but_not_the_hosts_addresses(resolve):
    services = resolve(
        "OPENAI_API_KEY=sk-mine\nPOSTGRES_PASSWORD=chosen\nBOTWORKER_FLOWER_PORT=6000\n"
        "DATABASE_URL=postgresql://localhost/mine\nBOTWORKER_HOME=~/bots\n"
    )
    env = services["worker"]["environment"]
    assert (env["OPENAI_API_KEY"], env["BOTWORKER_HOME"]) == ("sk-mine", "/data")
    assert env["DATABASE_URL"] == "postgresql://botworker:chosen@postgres:5432/botworker"
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == "chosen"
    [port] = services["flower"]["ports"]
    assert (port["published"], str(port["target"])) == ("6000", env["BOTWORKER_FLOWER_PORT"])


def test_the_commands_answer_a_message_and_the_health_checks_tell_who_runs(
    resolve, machine, provider, new_database, celery_broker
):
    services = resolve()
    machine.env |= provider.env
    machine.env |= {"DATABASE_URL": new_database(), "REDIS_URL": celery_broker.container.url}

    def succeeds(command):
        return subprocess.run(command, env=machine.env, capture_output=True).returncode == 0

    def is_healthy(role):
        return succeeds(services[role]["healthcheck"]["test"][1:])

    assert succeeds(services["migrate"]["command"])
    for role in ROLES:
        if role == "flower":
            assert not is_healthy(role)
        machine.start(*services[role]["command"], until=lambda said: " ready " in said)
        assert is_healthy(role)
    assert machine.cli("chat", "hello").stdout == "re: hello\n"


def test_the_redis_command_never_evicts_and_its_check_needs_the_password(resolve, machine):
    service, port = resolve()["redis"], str(machine.flower_port)
    programs = install("redis-8", ["redis-server 8.*"])
    server, *flags = service["command"]
    machine.start(
        *(programs / server, *flags, "--bind", "127.0.0.1", "--port", port),
        until=lambda said: "Ready to accept" in said,
        LC_ALL="C",
    )
    _, client, *check = service["healthcheck"]["test"]
    client, env = [programs / client, "-p", port], os.environ | service["environment"]
    assert subprocess.run([*client, *check], env=env).returncode == 0
    assert subprocess.run([*client, *check]).returncode != 0
    policy = subprocess.check_output([*client, "config", "get", "maxmemory-policy"], env=env)
    assert b"noeviction" in policy


def test_every_process_keeps_its_models_and_sees_the_operators_files(resolve):
    for service in map(resolve().get, ROLES):
        mounted = {volume["target"] for volume in service["volumes"]}
        assert mounted == {service["environment"][f"BOTWORKER_{name}"] for name in ("HOME", "ROOT")}


def test_the_image_listens_where_a_published_port_arrives():
    dockerfile = (CHECKOUT / "Dockerfile").read_text()
    assert re.search(r"^ENV .*BOTWORKER_WEB_HOST=0\.0\.0\.0", dockerfile, re.MULTILINE)
    assert re.search(rf"^EXPOSE .*{settings().web_port}", dockerfile, re.MULTILINE)
