"""A small open model on this machine, served with OpenAI's protocol."""

import os
import subprocess
import sys

import httpx2

from botworker.errors import BotworkerError
from botworker.hosting.child import Child
from botworker.hosting.ports import LOOPBACK
from botworker.hosting.programs import install
from config.home import Home

_PACKAGES = [
    *("pytorch-cpu", "transformers 5.9.*", "accelerate", "huggingface_hub >=1.5", "typer"),
    *("fastapi", "uvicorn", "openai", "pydantic", "rich", "requests", "pillow"),
    # Without these bounds the solver picks a pair that does not work together.
    *("httpx >=0.28", "httpcore >=1"),
]
_FILES = ("*.json", "*.safetensors", "*.txt", "*.jinja", "*.model")


def local_model(home: Home, port: int, name: str) -> tuple[Child, str]:
    """The server to run, and its base URL. Downloads the model the first time."""
    programs = install("local-model", _PACKAGES)
    env = {
        "HF_HUB_CACHE": str(home.folder("models")),
        "HF_HUB_DISABLE_UPDATE_CHECK": "1",  # Its hints are about a program that we manage.
        "PYTHONNOUSERSITE": "1",
    }
    receipt = home.folder("models") / (name.replace("/", "--") + ".complete")
    if not receipt.exists():
        print(f"Downloading {name} from Hugging Face", file=sys.stderr)
        wanted = [f"--include={pattern}" for pattern in _FILES]
        download = subprocess.run(
            [programs / "hf", "download", name, *wanted],
            env=os.environ | env,
            stdout=subprocess.DEVNULL,
        )
        if download.returncode:
            raise BotworkerError(f"Cannot download {name} (BOTWORKER_LOCAL_MODEL); see above.")
        receipt.touch()
    address = f"http://{LOOPBACK}:{port}"
    server = Child(
        "local model",
        # Most CPUs are far slower at the model's own 16-bit type.
        [
            *(programs / "transformers", "serve", name, "--dtype=float32"),
            *(f"--host={LOOPBACK}", f"--port={port}"),
        ],
        is_ready=lambda _pid: _is_healthy(address),
        log_file=home.folder("logs") / "local-model.log",
        start_seconds=600,
        env=env | {"HF_HUB_OFFLINE": "1"},
    )
    return server, f"{address}/v1"


def _is_healthy(address: str) -> bool:
    try:
        return httpx2.get(f"{address}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False
