"""Running `botworker` commands in processes that are forked after the imports.

The tests run hundreds, and importing is nearly all that each one costs.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# What is read as Python starts or as it imports, and so takes a new interpreter to change.
_READ_AT_START = ("PYTHON", "LC_", "LANG", "COLUMNS", "TZ")

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "tests.support.every_command"])


def run_command(command, env, cwd, stdin):
    """Like `subprocess.run` with captured text. `env` is added to our own environment."""
    whole = os.environ | env
    if any(name.startswith(_READ_AT_START) for name in env):
        return subprocess.run(
            command, env=whole, cwd=cwd, input=stdin, capture_output=True, text=True
        )
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin or "")
        process = _forks.Process(target=_run, args=(command, whole, cwd, streams), daemon=True)
        process.start()
        process.join()
        out, err = (stream.read_text() for stream in streams[1:])
    return subprocess.CompletedProcess(command, process.exitcode, out, err)


def _run(command, env, cwd, streams):
    from botworker.cli import main

    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    sys.argv, sys.stdin = command, os.fdopen(0, closefd=False)
    main()
