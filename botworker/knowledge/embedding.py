"""Text to vectors, with one copy of the model in a process."""

import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from botworker.core.errors import BotworkerError
from botworker.core.text import explanation, storable
from config.settings import programs_folder

if TYPE_CHECKING:
    import numpy as np
    from fastembed import TextEmbedding
    from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
RETRY_SECONDS = 300
LOAD_WAIT_SECONDS = 30

_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "onnx/model.onnx",
)
# The model reads 512 tokens, but the tokenizer would work through all of a longer text.
_LONGEST_TEXT = 4000
# Each run has buffers of its own, so 200 threads must not all run at once.
_running = threading.BoundedSemaphore(min(os.cpu_count() or 1, 4))


class EmbeddingUnavailable(BotworkerError):
    """The embedding model cannot be downloaded or loaded."""


def embed(texts: Sequence[str]) -> "NDArray[np.float32]":
    """One row of unit length per text, so a dot product is a cosine. Safe in any thread."""
    import numpy as np

    if not texts:
        return np.empty((0, DIMENSIONS), np.float32)
    model = _loader.model()
    with _running:
        rows = model.embed([storable(text[:_LONGEST_TEXT]) for text in texts], batch_size=8)
        return np.array(list(rows), np.float32)


class _Loader:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._model: TextEmbedding | None = None
        self._problem, self._retry_at = "", 0.0

    def model(self) -> "TextEmbedding":
        if not self._lock.acquire(timeout=LOAD_WAIT_SECONDS):
            raise EmbeddingUnavailable(f"The embedding model {MODEL} is still downloading.")
        try:
            if self._model is None and time.monotonic() >= self._retry_at:
                self._model = _load()
        except Exception as error:  # The hub's and onnxruntime's errors share no base class.
            self._problem = explanation(str(error), 300)
            self._retry_at = time.monotonic() + RETRY_SECONDS
        finally:
            self._lock.release()
        if self._model is None:
            raise EmbeddingUnavailable(f"Cannot load the embedding model {MODEL}: {self._problem}")
        return self._model


_loader = _Loader()


def _load() -> "TextEmbedding":
    cache = programs_folder() / "embeddings"
    folder = _model_folder(cache)

    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS
        )
    # One thread per run: onnxruntime's own pool spins while idle, which slows every other turn.
    return TextEmbedding(MODEL, str(cache), threads=1, specific_model_path=str(folder))


def _model_folder(cache: Path) -> Path:
    """Not left to fastembed, which sleeps for 39 seconds before it reports a failed download."""
    for folder in cache.glob(f"models--{MODEL.replace('/', '--')}/snapshots/*"):
        if all((folder / name).exists() for name in _FILES):
            return folder

    from huggingface_hub import snapshot_download

    return Path(snapshot_download(MODEL, cache_dir=cache, allow_patterns=list(_FILES)))
