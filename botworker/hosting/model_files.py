"""Getting the files of the model that `BOTWORKER_LOCAL_MODEL` names.

Downloading and converting run as a program of their own, `python -m` this module, which keeps
their libraries and memory out of `botworker up`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from botworker.core.errors import BotworkerError
from botworker.core.text import explanation
from botworker.hosting.programs import install
from config.settings import settings

# conda-forge's llama.cpp uses no AVX, and then writes four times faster with 8 bits than with 4.
QUANTISATION = "Q8_0"

_TRANSFORMERS_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]


def llama_programs() -> Path:
    return install("llama.cpp", ["llama.cpp >=9222 cpu*"])


def prepared_gguf(models: Path, name: str) -> Path:
    """The model's file for llama.cpp."""
    if name.lower().endswith(".gguf"):
        file = settings().root / Path(name).expanduser()
        if not file.is_file():
            raise BotworkerError(f"There is no file {file} (BOTWORKER_LOCAL_MODEL).")
        return file
    file = _file_for(models, name)
    if not file.exists():
        print(f"Downloading {name} from Hugging Face", file=sys.stderr)
        if subprocess.run([sys.executable, "-P", "-m", __name__, models, name]).returncode:
            raise BotworkerError(f"Cannot get {name} (BOTWORKER_LOCAL_MODEL); see above.")
    return file


def _file_for(models: Path, name: str) -> Path:
    return models / f"{name.replace('/', '--')}.gguf"


def _prepare(models: Path, name: str) -> None:
    from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download

    from botworker.hosting import conversion

    file = _file_for(models, name)
    # Kept if we are interrupted, so that the next start goes on with the download.
    work = file.with_suffix(".download")
    if ready_made := best_gguf(list_repo_files(name)):
        Path(hf_hub_download(name, ready_made, local_dir=work)).replace(file)
    else:
        snapshot_download(name, local_dir=work, allow_patterns=list(conversion.DESCRIPTIONS))
        if not conversion.can_convert(work):
            shutil.rmtree(work)
            raise BotworkerError(
                f"{name} has no .gguf file, and only SmolLM2 can be converted. Name a repository "
                "with .gguf files of this model. Their names usually end in -GGUF."
            )
        snapshot_download(name, local_dir=work, allow_patterns=_TRANSFORMERS_FILES)
        print(f"Quantising {name}", file=sys.stderr)
        conversion.convert(work, work / "whole.gguf")
        _quantise(work / "whole.gguf", work / "quantised.gguf")
        (work / "quantised.gguf").replace(file)
    shutil.rmtree(work)


def best_gguf(files: list[str]) -> str | None:
    # Neither a vision model's projector nor one part of a split file is a model by itself.
    whole = [f for f in files if f.endswith(".gguf") and "mmproj" not in f and "-of-" not in f]
    wanted = (f for kind in (QUANTISATION, "Q4_K_M", "") for f in whole if kind in f.upper())
    return next(wanted, None)


def _quantise(source: Path, target: Path) -> None:
    command = [llama_programs() / "llama-quantize", source, target, QUANTISATION]
    ran = subprocess.run(list(map(str, command)), capture_output=True, errors="replace")
    if ran.returncode:
        raise BotworkerError(f"llama-quantize failed: {ran.stderr[-500:]}")


if __name__ == "__main__":
    try:
        _prepare(Path(sys.argv[1]), sys.argv[2])
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:  # The hub's errors share no base class.
        sys.exit(explanation(str(error)))
