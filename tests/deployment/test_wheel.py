import shutil
import subprocess
import sys
import sysconfig
from contextlib import closing
from pathlib import Path

from tests.support.installation import CHECKOUT, Installation


def copy_docker_context(target):
    """The wheel is built from what .dockerignore lets through, as the image's is."""
    target.mkdir()
    for line in (CHECKOUT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source = CHECKOUT / line[1:]
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target / source.name)


def test_the_wheel_runs_the_job_from_a_folder_with_modules_named_like_ours(
    tmp_path, provider, docs_index
):
    source, venv, work = tmp_path / "source", tmp_path / "venv", tmp_path / "work"
    copy_docker_context(source)
    uv = [Path(sys.executable).with_name("uv"), "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--python", sys.executable, source], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    [wheel] = source.glob("dist/*.whl")
    subprocess.run([*uv, "pip", "install", "--python", venv, "--no-deps", wheel], check=True)
    shutil.rmtree(source)
    # Lends our dependencies. The .pth file there that points at the checkout is not followed.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    work.mkdir()
    for name in ("config", "tasks", "listener", "migrations"):
        (work / f"{name}.py").write_text("raise SystemExit('imported from the working folder')")
    (work / ".env").write_text("".join(f"{k}={v}\n" for k, v in provider.env.items()))
    with closing(Installation(work, venv / "bin" / "botworker")) as machine:
        del machine.env["BOTWORKER_ROOT"]
        shutil.copy(docs_index, machine.home.folder("knowledge"))
        machine.up()
        assert machine.cli("chat", "--bot", "guide", "hello").stdout == "re: hello\n"
