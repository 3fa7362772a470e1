"""A small open model on this machine, served with OpenAI's protocol."""

import os
import shutil

import httpx2
import psutil

from botworker.hosting.child import Child
from botworker.hosting.model_files import llama_programs, prepared_gguf
from botworker.hosting.ports import LOOPBACK
from config.home import Home

CONTEXT_TOKENS = 8192

_LLAMA_OPTIONS = {
    "--ctx-size": CONTEXT_TOKENS,
    # One call at a time gets all the CPU. A later call reuses what its prompt shares with an
    # earlier one, also where the shared part has moved, as history does behind new passages.
    "--parallel": 1,
    "--cache-reuse": 64,
    "--cache-ram": 512,
    # The fastest of the settings that were tried with conda-forge's build.
    "--ubatch-size": 1024,
    "--flash-attn": "on",
    "--cache-type-k": "q8_0",
    "--cache-type-v": "q8_0",
    # At the default of 0.8, a small model strays from the passages that it is given.
    "--temp": 0.2,
    "--poll": 0,
}


def key_of(home: Home) -> str:
    """Without one, any user of the machine, or any page in their browser, could use the model."""
    return home.secret("local-model")


def local_model(home: Home, port: int, name: str) -> tuple[Child, str]:
    """The server to run, and its base URL. Downloads the model the first time."""
    file, threads = prepared_gguf(home.folder("models"), name), _threads()
    # Threads that wait by spinning would take the CPU from Postgres and the workers.
    env = {"OMP_WAIT_POLICY": "PASSIVE", "OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    env["LLAMA_API_KEY"] = key_of(home)  # Anyone can read a command line.
    options = _LLAMA_OPTIONS | {"--model": file, "--alias": name, "--threads": threads}
    command = [str(llama_programs() / "llama-server"), "--no-ui", "--no-slots", "--offline"]
    command += [str(word) for option in options.items() for word in option]
    address, nice = f"http://{LOOPBACK}:{port}", shutil.which("nice")
    server = Child(
        "local model",
        [*([nice, "-n", "5"] if nice else []), *command, "--host", LOOPBACK, "--port", str(port)],
        is_ready=lambda _pid: _is_healthy(address),
        log_file=home.folder("logs") / "local-model.log",
        start_seconds=600,
        env=env,
    )
    return server, f"{address}/v1"


def _threads() -> str:
    """One for each core, but one core stays free on a machine that has more than two."""
    cores = min(len(os.sched_getaffinity(0)), psutil.cpu_count(logical=False) or 1)
    return str(cores - 1 if cores > 2 else cores)


def _is_healthy(address: str) -> bool:
    try:
        return httpx2.get(f"{address}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False
