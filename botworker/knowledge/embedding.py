"""Text to vectors, with one copy of each model in a process."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from botworker.core.errors import BotworkerError
from botworker.core.text import explanation, storable
from config.settings import programs_folder

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from botworker.core.turn import Turn
    from botworker.knowledge.bert import Bert
    from botworker.knowledge.onnx_model import OnnxModel

MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODELS = {"english": MODEL, "multilingual": MULTILINGUAL_MODEL}
DIMENSIONS = 384
RETRY_SECONDS = 300
LOAD_WAIT_SECONDS = 30

# The model reads 512 tokens, but the tokenizer would work through all of a longer text.
_LONGEST_TEXT = 4000
_SHORT_CHARACTERS = 500
# The allocator keeps the most that each thread has ever used, and a long text takes 100 MiB.
# So the model runs on a few threads of its own, and not on the 200 that run turns. Long texts have
# their own line, so that a crowd of pastes does not hold up a question or the check for distress.
_for_short_texts = ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "embed-short")
_for_long_texts = ThreadPoolExecutor(1, "embed-long")
_paying_turn: ContextVar["Turn | None"] = ContextVar("paying_turn", default=None)


class EmbeddingUnavailable(BotworkerError):
    """The embedding model cannot be loaded, or its provider cannot be reached or paid."""


@dataclass(frozen=True)
class Hosted:
    """A provider's model. As a name it has its base in it, since the base says who pays."""

    provider: str
    name: str
    base: str

    @classmethod
    def named(cls, model: str) -> Self | None:
        """None for a model that runs here."""
        choice, _, base = model.partition(" for ")
        provider, _, name = choice.partition("/")
        return cls(provider, name, base) if base else None

    @property
    def choice(self) -> str:
        return f"{self.provider}/{self.name}"

    def __str__(self) -> str:
        return f"{self.choice} for {self.base}"


@contextmanager
def paid_by(turn: "Turn | None") -> Iterator[None]:
    """Within this, a provider's embeddings count against the caps of the turn's bot and member."""
    token = _paying_turn.set(turn)
    try:
        yield
    finally:
        _paying_turn.reset(token)


def embed(texts: Sequence[str], name: str = MODEL) -> "NDArray[np.float32]":
    """One row of unit length per text, so a dot product is a cosine. Safe in any thread."""
    import numpy as np

    if not texts:
        return np.empty((0, DIMENSIONS), np.float32)
    cut = [storable(text[:_LONGEST_TEXT]) for text in texts]
    if hosted := Hosted.named(name):
        from botworker.knowledge.hosted import embed_hosted

        return np.asarray(embed_hosted(cut, hosted, _paying_turn.get()), np.float32)
    model = _loaders[name].model()
    threads = _for_short_texts if sum(map(len, cut)) <= _SHORT_CHARACTERS else _for_long_texts
    return threads.submit(lambda: np.array(list(model.embed(cut)), np.float32)).result()


class _Loader:
    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()
        self._model: OnnxModel | Bert | None = None
        self._problem, self._retry_at = "", 0.0

    def model(self) -> "OnnxModel | Bert":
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


def _load(name: str) -> "OnnxModel | Bert":
    from threadpoolctl import threadpool_limits

    from botworker.knowledge import bert, onnx_model

    # NumPy's own threads spin while they wait, which takes the CPU from other turns.
    threadpool_limits(1, "blas")
    if name != MODEL:
        return bert.Bert(_downloaded(name, bert.FILES) or _download(name, bert.FILES))
    folder = _downloaded(name, onnx_model.FILES) or _download(name, onnx_model.FILES)
    return onnx_model.OnnxModel(folder)


def _downloaded(model: str, files: Sequence[str]) -> Path | None:
    folders = programs_folder().glob(f"embeddings/models--{model.replace('/', '--')}/snapshots/*")
    return next((one for one in folders if all((one / name).exists() for name in files)), None)


def _download(model: str, files: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download

    cache = programs_folder() / "embeddings"
    return Path(snapshot_download(model, cache_dir=cache, allow_patterns=list(files)))
