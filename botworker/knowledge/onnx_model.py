"""Running a sentence-transformers model from its ONNX file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

# With 8-bit weights the model takes half the memory and time. Its vectors are close enough to those
# of the full model, at a cosine of 0.99, that either can search an index that the other has built.
FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
MAX_TOKENS = 512


class OnnxModel:
    def __init__(self, folder: Path) -> None:
        tokenizer = Tokenizer.from_file(folder / FILES[0])
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # onnxruntime's own threads spin while idle, which slows every other turn.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # It would keep the buffers of the longest text.
        self._session = onnxruntime.InferenceSession(folder / FILES[1], options)

    def embed(self, texts: Sequence[str]) -> Iterator[Any]:
        # One at a time: in a batch, each text would change how the others are rounded to 8 bits.
        for text in texts:
            ids = np.array([self._tokenizer.encode(text).ids])
            masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            pooled = self._session.run(None, {"input_ids": ids} | masks)[0][0].mean(axis=0)
            yield pooled / np.linalg.norm(pooled)
