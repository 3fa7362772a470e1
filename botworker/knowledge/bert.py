"""Running a sentence-transformers model of the BERT family from its safetensors file.

The multilingual model is published in that form, and PyTorch would add a gigabyte to run it.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from tokenizers import Padding, Tokenizer, Truncation

FILES = ("config.json", "tokenizer.json", "model.safetensors")
MAX_TOKENS = 128  # What these models were trained on.
BATCH = 8

_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=MAX_TOKENS), Padding()
        self._tokenizer = tokenizer.compile()
        file: Any = safe_open(folder / "model.safetensors", "numpy")
        # The table of words is four fifths of the file, so it stays there.
        self._words, names = file.get_slice(_WORDS), file.keys()
        self._weights = {name: file.get_tensor(name) for name in names if name != _WORDS}

    def embed(self, texts: Sequence[str]) -> Iterator[Any]:
        for start in range(0, len(texts), BATCH):
            yield from self._run(self._tokenizer.encode_batch(texts[start : start + BATCH]))

    def _run(self, encoded: list[Any]) -> Any:
        mask = np.array([one.attention_mask for one in encoded], np.float32)
        x = np.array([[self._words[id : id + 1][0] for id in one.ids] for one in encoded])
        x += self._weights["embeddings.position_embeddings.weight"][: x.shape[1]]
        x += self._weights["embeddings.token_type_embeddings.weight"][0]
        x = self._normalised(x, "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._dense(
                self._attention(x, mask, layer), f"{layer}.attention.output.dense"
            )
            x = self._normalised(x + attended, f"{layer}.attention.output")
            wide = self._dense(x, f"{layer}.intermediate.dense")
            wide *= 0.5 * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide)))  # GELU
            x = self._normalised(x + self._dense(wide, f"{layer}.output.dense"), f"{layer}.output")
        pooled = (x * mask[..., None]).sum(axis=1)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    def _attention(self, x: Any, mask: Any, layer: str) -> Any:
        query, key, value = (
            self._dense(x, f"{layer}.attention.self.{name}")
            .reshape(*x.shape[:2], self._heads, -1)
            .swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        scores += (mask[:, None, None, :] - 1) * 1e4
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        weights /= weights.sum(axis=-1, keepdims=True)
        return (weights @ value).swapaxes(1, 2).reshape(x.shape)

    def _dense(self, x: Any, name: str) -> Any:
        flat = x.reshape(-1, x.shape[-1]) @ self._weights[f"{name}.weight"].T
        return (flat + self._weights[f"{name}.bias"]).reshape(*x.shape[:-1], -1)

    def _normalised(self, x: Any, name: str) -> Any:
        x = x - x.mean(axis=-1, keepdims=True)
        x /= np.sqrt((x * x).mean(axis=-1, keepdims=True) + self._epsilon)
        scale, shift = (self._weights[f"{name}.LayerNorm.{key}"] for key in ("weight", "bias"))
        return x * scale + shift
