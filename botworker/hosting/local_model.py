"""A small open model on this machine, served with OpenAI's protocol."""

import os
import shutil
from pathlib import Path

import httpx2
import psutil

from botworker.hosting.child import Child
from botworker.hosting.model_files import llama_programs, prepared_gguf
from botworker.hosting.ports import LOOPBACK
from botworker.hosting.programs import install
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
_TRANSFORMERS = [
    *("pytorch-cpu", "transformers 5.9.*", "accelerate", "huggingface_hub >=1.5", "typer"),
    *("fastapi", "uvicorn", "openai", "pydantic", "rich", "requests", "pillow"),
    # Without these bounds the solver picks a pair that does not work together.
    *("httpx >=0.28", "httpcore >=1"),
]


def local_model(home: Home, port: int, name: str) -> tuple[Child, str]:
    """The server to run, and its base URL. Downloads the model the first time."""
    folder, threads = home.folder("models"), _threads()
    # Threads that wait by spinning would take the CPU from Postgres and the workers.
    env = {"OMP_WAIT_POLICY": "PASSIVE", "OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    command: list[str | Path]
    if file := prepared_gguf(folder, name):
        options = _LLAMA_OPTIONS | {"--model": file, "--alias": name, "--threads": threads}
        command = [llama_programs() / "llama-server", "--no-ui", "--no-slots", "--offline"]
        command += [str(word) for option in options.items() for word in option]
    else:
        # Most CPUs are far slower at the model's own 16-bit type.
        command = [install("local-model", _TRANSFORMERS) / "transformers", "serve", name]
        command.append("--dtype=float32")
        env |= {"HF_HUB_CACHE": str(folder), "HF_HUB_OFFLINE": "1", "PYTHONNOUSERSITE": "1"}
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
