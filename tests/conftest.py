"""Real Postgres, Redis, listener and workers. Only the model providers are faked."""

import itertools
import os
import shutil
from contextlib import closing, contextmanager
from functools import partial

import psycopg
import pytest
from filelock import FileLock
from hypothesis import settings as hypothesis_settings
from pytest_celery import CeleryTestBroker, CeleryTestWorker

from botworker import database
from botworker.hosting.local_model import key_of, local_model
from botworker.hosting.model_files import prepared_gguf
from botworker.hosting.ports import free_port
from botworker.hosting.postgres import embedded_postgres
from botworker.hosting.redis_server import embedded_redis
from config.home import Home
from config.settings import programs_folder, reload_settings
from tests.support.installation import Installation
from tests.support.processes import LocalProcess, forget_the_developers_settings
from tests.support.provider import FakeProvider
from tests.support.site import Site

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

_databases = itertools.count(1)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the quick layer.")


def pytest_collection_modifyitems(config, items):
    """The quick layer has the tests that need no server, and those that are marked for it."""

    def is_quick(item):
        if item.get_closest_marker("slow"):
            return False
        needs_servers = {"postgres", "machine", "llama", "celery_broker"} & {*item.fixturenames}
        is_marked = item.get_closest_marker("quick") and "own_site" not in item.fixturenames
        return not needs_servers or is_marked

    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = filter(is_quick, items)


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """Tests see no developer's keys or data. They share only the downloaded programs."""
    forget_the_developers_settings()
    os.environ["BOTWORKER_ROOT"] = str(tmp_path_factory.mktemp("root"))
    reload_settings()
    os.environ["BOTWORKER_PROGRAMS"] = str(programs_folder())
    os.environ["BOTWORKER_HOME"] = str(tmp_path_factory.mktemp("home"))
    reload_settings()


@contextmanager
def running(service, folder):
    process = LocalProcess(*service(Home(folder), free_port())).start()
    try:
        process.ready()
        yield process
    finally:
        process.teardown()


@pytest.fixture(scope="session")
def provider():
    with FakeProvider() as fake:
        yield fake


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with running(embedded_postgres, tmp_path_factory.mktemp("postgres")) as process:
        yield process


@pytest.fixture(scope="session")
def new_database(postgres):
    """Makes a database, empty or a copy of another, and returns its URL."""

    def create(copy_of=None):
        name = f"test{next(_databases)}"
        template = copy_of.rpartition("/")[2] if copy_of else "template1"
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{postgres.url.rpartition('/')[0]}/{name}"

    return create


@pytest.fixture(scope="session")
def migrated(new_database, provider, tmp_path_factory):
    url = new_database()
    Site(tmp_path_factory.mktemp("migrate"), url, "", provider).cli("migrate")
    return url


@pytest.fixture(scope="session")
def site(new_database, migrated, provider, tmp_path_factory):
    """A running site that tests share. Each makes its own bots and users, and breaks nothing."""
    folder = tmp_path_factory.mktemp("site")
    with (
        running(embedded_redis, folder / "redis") as redis,
        closing(Site(folder, new_database(migrated), redis.url, provider)) as shared,
    ):
        shared.start("listener", "worker")
        yield shared


@pytest.fixture
def celery_broker(tmp_path):
    with running(embedded_redis, tmp_path / "redis") as process:
        yield CeleryTestBroker(process)


@pytest.fixture
def celery_backend_cluster():
    """No result backend: what became of a turn is in Postgres."""


@pytest.fixture
def own_site(new_database, migrated, celery_broker, provider, tmp_path):
    """A migrated site with a Redis of its own and no process yet, for one test to use or break."""
    url = new_database(migrated)
    with closing(Site(tmp_path, url, celery_broker.container.url, provider)) as private:
        yield private


@pytest.fixture
def celery_worker(own_site, celery_setup_app):
    [process] = own_site.start("worker")
    return CeleryTestWorker(process, celery_setup_app)


@pytest.fixture(scope="session")
def docs_index(tmp_path_factory, worker_id):
    """Built once for the whole run, since each new home would spend ten seconds on its own."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "docs-index"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        Installation(folder).cli("rag", "build-docs")
    return folder / "home/knowledge/docs.db"


@pytest.fixture
def llama(tmp_path):
    """The local model's server. Its model is kept with the programs, for the next run."""
    name, models = "HuggingFaceTB/SmolLM2-135M-Instruct", programs_folder() / "test-models"
    models.mkdir(parents=True, exist_ok=True)
    with FileLock(models / "lock"):
        file = str(prepared_gguf(models, name))
    with running(partial(local_model, name=file), tmp_path / "llama") as server:
        server.env = {"BOTWORKER_LOCAL_MODEL": name, "BOTWORKER_LOCAL_MODEL_URL": server.url}
        server.env["BOTWORKER_LOCAL_MODEL_KEY"] = key_of(Home(tmp_path / "llama"))
        yield server


@pytest.fixture
def machine(tmp_path, docs_index):
    with closing(Installation(tmp_path)) as installation:
        shutil.copy(docs_index, installation.home.folder("knowledge"))
        yield installation


@pytest.fixture
def environment(monkeypatch):
    """Sets variables for code that the test calls in its own process."""

    def use(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        database.disconnect()
        reload_settings()

    yield use
    monkeypatch.undo()
    reload_settings()
    database.disconnect()


@pytest.fixture
def db(site, environment):
    """A connection of the product's own to the shared site."""
    environment(**site.env)
    with database.connect() as connection:
        yield connection
