"""Text to vectors, with one copy of each model in a process."""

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

    from botworker.knowledge.bert import Bert

MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODELS = {"english": MODEL, "multilingual": MULTILINGUAL_MODEL}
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


def embed(texts: Sequence[str], name: str = MODEL) -> "NDArray[np.float32]":
    """One row of unit length per text, so a dot product is a cosine. Safe in any thread."""
    import numpy as np

    if not texts:
        return np.empty((0, DIMENSIONS), np.float32)
    model = _loaders[name].model()
    with _running:
        rows = model.embed([storable(text[:_LONGEST_TEXT]) for text in texts], batch_size=8)
        return np.array(list(rows), np.float32)


class _Loader:
    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()
        self._model: TextEmbedding | Bert | None = None
        self._problem, self._retry_at = "", 0.0

    def model(self) -> "TextEmbedding | Bert":
        if not self._lock.acquire(timeout=LOAD_WAIT_SECONDS):
            raise EmbeddingUnavailable(f"The embedding model {self._name} is still downloading.")
        try:
            if self._model is None and time.monotonic() >= self._retry_at:
                self._model = _load(self._name)
        except Exception as error:  # The hub's and onnxruntime's errors share no base class.
            self._problem = explanation(str(error), 300)
            self._retry_at = time.monotonic() + RETRY_SECONDS
        finally:
            self._lock.release()
        if self._model is None:
            cause = f"Cannot load the embedding model {self._name}: {self._problem}"
            raise EmbeddingUnavailable(cause)
        return self._model


_loaders = {name: _Loader(name) for name in MODELS.values()}


def _load(name: str) -> "TextEmbedding | Bert":
    from threadpoolctl import threadpool_limits

    # NumPy's own threads spin while they wait, which takes the CPU from other turns.
    threadpool_limits(1, "blas")
    cache = programs_folder() / "embeddings"
    if name != MODEL:
        from botworker.knowledge import bert

        return bert.Bert(_model_folder(cache, name, bert.FILES))
    folder = _model_folder(cache, name, _FILES)

    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS
        )
    # One thread per run: onnxruntime's own pool spins while idle, which slows every other turn.
    return TextEmbedding(MODEL, str(cache), threads=1, specific_model_path=str(folder))


def _model_folder(cache: Path, model: str, files: Sequence[str]) -> Path:
    """Not left to fastembed, which sleeps for 39 seconds before it reports a failed download."""
    for folder in cache.glob(f"models--{model.replace('/', '--')}/snapshots/*"):
        if all((folder / name).exists() for name in files):
            return folder

    from huggingface_hub import snapshot_download

    return Path(snapshot_download(model, cache_dir=cache, allow_patterns=list(files)))
