import shutil
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.docs_site import DocsSite
from tests.support.installation import CHECKOUT, Installation
from tests.support.provider import Say

pytestmark = pytest.mark.slow


def copy_docker_context(target):
    """The wheel is built from what .dockerignore lets through, as the image's is."""
    target.mkdir()
    for line in (CHECKOUT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source = CHECKOUT / line[1:]
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target / source.name)


def test_every_dependency_has_an_upper_bound():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]

    unbounded = [
        one.name
        for one in map(Requirement, project["dependencies"])
        if not any(limit.operator in ("<", "==") for limit in one.specifier)
    ]

    assert unbounded == ["tzdata"]


def test_the_wheel_without_the_lock_gives_a_cited_answer(tmp_path, provider, docs_index):
    """It gets the newest versions, as with pip, and runs beside modules named like ours."""
    source, venv, work = tmp_path / "source", tmp_path / "venv", tmp_path / "work"
    copy_docker_context(source)
    uv = [Path(sys.executable).with_name("uv"), "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--python", sys.executable, source], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    [wheel] = source.glob("dist/*.whl")
    subprocess.run([*uv, "pip", "install", "--python", venv, wheel], check=True)
    shutil.rmtree(source)

    work.mkdir()
    for name in ("config", "tasks", "listener", "migrations"):
        (work / f"{name}.py").write_text("raise SystemExit('imported from the working folder')")
    (work / ".env").write_text("".join(f"{k}={v}\n" for k, v in provider.env.items()))
    with closing(Installation(work, venv / "bin" / "botworker")) as machine, DocsSite() as docs:
        machine.env.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each process compiles everything.
        del machine.env["BOTWORKER_ROOT"]
        shutil.copy(docs_index, machine.home.folder("knowledge"))
        machine.up()
        assert machine.cli("chat", "--bot", "guide", "hello").stdout == "re: hello\n"
        machine.cli("bots", "edit", "guide", "--language", "DE")
        too_long = machine.cli("chat", "--bot", "guide", "x" * 16_001, ok=False)
        assert "16.000 Zeichen" in too_long.stdout + too_long.stderr

        machine.cli("knowledge", "create", "club")
        machine.cli("knowledge", "add", "club", "website", f"{docs.url}/docs/")
        machine.cli("knowledge", "refresh", "club")
        machine.cli("bots", "add", "warden", "--model", "model-wheel", "--knowledge", "club")
        provider.models["model-wheel"].then(Say("In the red notebook. [1]"))
        # No page says "reserve", so only the embedding model can find the answer.
        answer = machine.cli("chat", "--bot", "warden", "How do I reserve a canoe?").stdout
        assert f"[1] [Boats › Booking]({docs.url}/docs/boats.html#booking)" in answer
