import os
from unittest import mock

import pytest

from botworker.core.errors import BotworkerError
from botworker.hosting.ports import free_port
from botworker.operations.services import check_redis
from config.settings import (
    SettingsError,
    configured_services,
    home,
    model_settings,
    secret_values,
    service_url,
    settings,
)


@pytest.fixture
def env_file(environment, tmp_path):
    def write(content):
        (tmp_path / ".env").write_bytes(content)
        environment(BOTWORKER_ROOT=tmp_path)

    with mock.patch.dict(os.environ):  # Reading the file fills the environment.
        yield write


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfOPENAI_API_KEY=sk-a$b\r\nBOTWORKER_LOG_LEVEL=debug\r\n",
        b"openai_api_key=sk-a$b\nbotworker_log_level=DEBUG",
        b"export OPENAI_API_KEY = 'sk-a$b '\n\nBOTWORKER_LOG_LEVEL=debug  # for now\nREDIS_URL=\n",
    ],
)
def test_an_env_file_is_read_however_an_editor_saved_it(env_file, content):
    env_file(content)
    assert model_settings().openai_api_key.get_secret_value() == "sk-a$b"
    assert settings().log_level == "debug"


def test_the_environment_wins_over_the_file(env_file, environment):
    environment(BOTWORKER_CONCURRENCY=7)
    env_file(b"BOTWORKER_CONCURRENCY=9\nBOTWORKER_RATE_LIMIT=5\n")
    assert (settings().concurrency, settings().rate_limit) == (7, 5)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_file_in_another_encoding_is_refused(env_file, encoding):
    env_file("# café\nOPENAI_API_KEY=sk-1\n".encode(encoding))
    with pytest.raises(SettingsError, match="Save it as UTF-8"):
        settings()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BOTWORKER_CONCURRENCY", "plenty"),
        ("BOTWORKER_FLOWER_PORT", "70000"),
        ("BOTWORKER_LOG_LEVEL", "loud"),
        ("BOTWORKER_CALL_SECONDS", "-5"),
        ("DATABASE_URL", "mysql://me:hunter2@db/chat"),
        ("REDIS_URL", "redis://:hun/ter2@cache:6379"),
        ("OPENAI_API_KEY", "sk-two words"),
        ("OPENAI_BASE_URL", "localhost/v1"),
        ("AI_PRICE_OPENAI_INPUT_PER_MILLION_USD", "0,15"),
        ("AI_PRICE_OPENAI_INPUT", "0.15"),
    ],
)
def test_a_bad_value_is_named_but_not_repeated(environment, name, value):
    environment(**{name: value})
    with pytest.raises(SettingsError, match=name) as raised:
        settings()
    assert value not in str(raised.value)


def test_a_boards_database_settings_make_a_url_and_its_password_a_secret(environment):
    environment(DB_NAME="bbs", DB_USER="sysop", DB_PASS="p@ss/word", DB_SSL="true")
    assert configured_services() == {
        "DATABASE_URL": "postgresql://sysop:p%40ss%2Fword@localhost:5432/bbs?sslmode=require"
    }
    assert "p@ss/word" in secret_values()


def test_a_named_service_wins_over_an_announced_one(environment, tmp_path):
    environment(BOTWORKER_HOME=tmp_path, REDIS_URL="redis://named")
    home().announce({"REDIS_URL": "redis://announced", "DATABASE_URL": "postgresql://announced"})
    assert service_url("REDIS_URL") == "redis://named"
    assert service_url("DATABASE_URL") == "postgresql://announced"


def test_an_unreachable_redis_is_named_without_its_password(environment):
    address = f"127.0.0.1:{free_port()}"
    environment(REDIS_URL=f"redis://:hunter2hunter2@{address}")
    with pytest.raises(BotworkerError, match=f"REDIS_URL.*{address}") as raised:
        check_redis()
    assert "hunter2" not in str(raised.value)
