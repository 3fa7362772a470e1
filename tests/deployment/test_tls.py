"""Real Redis and Postgres behind TLS."""

import shutil
import subprocess

import psycopg
import pytest
from kombu import Connection
from kombu.exceptions import OperationalError
from psycopg.conninfo import conninfo_to_dict

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.hosting.ports import free_port
from botworker.hosting.postgres import embedded_postgres, postgres_programs
from botworker.hosting.programs import install
from botworker.operations.services import check_redis
from config.settings import service_url
from tests.conftest import running


def certificate(folder, name):
    """Self-signed, for 127.0.0.1. Returns it and its key."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    subprocess.run(
        [
            *(postgres_programs() / "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"),
            *("-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-out", files[0], "-keyout", files[1]),
        ],
        check=True,
        capture_output=True,
    )
    return files


def connect_as_celery():
    with Connection(service_url("REDIS_URL")) as connection:
        connection.ensure_connection(max_retries=0)


def test_both_redis_clients_check_the_certificate_unless_told_not_to(machine, environment):
    (cert, key), port = certificate(machine.folder, "redis"), str(free_port())
    machine.start(
        *(install("redis-8", ["redis-server 8.*"]) / "redis-server", "--bind", "127.0.0.1"),
        *("--port", "0", "--tls-port", port, "--tls-auth-clients", "no", "--save", ""),
        *("--tls-cert-file", cert, "--tls-key-file", key),
        until=lambda said: "Ready to accept" in said,
        LC_ALL="C",
    )
    url = f"rediss://127.0.0.1:{port}/0"

    environment(REDIS_URL=url)
    for connect in (check_redis, connect_as_celery):
        with pytest.raises((BotworkerError, OperationalError), match="CERTIFICATE_VERIFY_FAILED"):
            connect()
    for option in (f"ssl_ca_certs={cert}", "ssl_cert_reqs=none", "ssl_cert_reqs=CERT_NONE"):
        environment(REDIS_URL=f"{url}?{option}")
        check_redis()
        connect_as_celery()


@pytest.mark.slow
def test_a_boards_certificates_are_used(tmp_path, environment):
    for name in ("server", "client", "other"):
        certificate(tmp_path, name)
    with running(embedded_postgres, tmp_path / "home") as postgres:
        data, address = tmp_path / "home" / "postgres", conninfo_to_dict(postgres.url)
        for name in ("server.crt", "server.key", "client.crt"):
            shutil.chown(shutil.copy(tmp_path / name, data), data.stat().st_uid)
        (data / "postgresql.auto.conf").write_text("ssl = on\nssl_ca_file = 'client.crt'\n")
        postgres.restart()
        environment(
            BOTWORKER_ROOT=tmp_path,
            **{f"DB_{name.upper()}": address[name] for name in ("host", "port", "user")},
            DB_NAME="postgres",
            DB_PASS=address["password"],
            DB_SSL="true",
            DB_SSL_CA="server.crt",
            DB_SSL_CERT="client.crt",
            DB_SSL_KEY="client.key",
        )

        with database.open_connection() as db:
            seen = "SELECT client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
            assert db.execute(seen).fetchone() == ("/CN=client",)
        environment(DB_SSL_CA="other.crt")
        with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
            database.open_connection()
