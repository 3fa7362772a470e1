"""Writing a SmolLM2 model in llama.cpp's format, GGUF.

llama.cpp's own converter needs PyTorch, a larger download than the model. This one knows a single
family: Llama's layers, in bfloat16, with SmolLM's tokenizer.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

DESCRIPTIONS = ("config.json", "tokenizer.json")


def can_convert(folder: Path) -> bool:
    """`folder` needs to hold only the files in `DESCRIPTIONS`."""
    if not all((folder / name).exists() for name in DESCRIPTIONS):
        return False
    config, tokenizer = _descriptions(folder)
    splitters = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())
    return (
        config.get("architectures") == ["LlamaForCausalLM"]
        and config.get("torch_dtype") == "bfloat16"
        and not any(config.get(key) for key in ("rope_scaling", "attention_bias", "mlp_bias"))
        and [splitter["type"] for splitter in splitters] == ["Digits", "ByteLevel"]
    )


def convert(folder: Path, target: Path) -> None:
    config, tokenizer = _descriptions(folder)
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    ids = tokenizer["model"]["vocab"] | {t["content"]: t["id"] for t in tokenizer["added_tokens"]}
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    for name, values in _tensors(folder, config):
        if values.ndim == 1:  # llama.cpp wants these as float32, whose upper half a bfloat16 is.
            writer.add_tensor(name, (values.astype(np.uint32) << 16).view(np.float32))
        else:
            writer.add_tensor(name, values.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _descriptions(folder: Path) -> list[Any]:
    return [json.loads((folder / name).read_bytes()) for name in DESCRIPTIONS]


def _tensors(folder: Path, config: Any) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for file in sorted(folder.glob("*.safetensors")):
        for name, tensor in SafetensorsLocal(file).tensors.items():
            values = tensor.mmap_bytes().view(np.uint16).reshape(tensor.shape)
            if count := heads.get(name.split(".")[-2]):
                # Hugging Face stores a head's rotated pairs as two halves, llama.cpp side by side.
                halves = values.reshape(count, 2, -1, values.shape[1])
                values = halves.swapaxes(1, 2).reshape(values.shape)
            yield str(names.get_name(name, try_suffixes=(".weight",))), values
