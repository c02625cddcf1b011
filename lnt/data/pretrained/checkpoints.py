"""Reading an encoder from a folder in the layout of the sentence-transformers models on the Hugging Face hub."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy

from lnt.data.pretrained.runtime import EncoderConfig, pack
from lnt.data.pretrained.transformer import Architecture, Weights, quantize

_BERT_NAMES = {
    # MPNet
    "attn.q.": "self.query.",
    "attn.k.": "self.key.",
    "attn.v.": "self.value.",
    "attn.o.": "output.dense.",
    "attention.LayerNorm": "attention.output.LayerNorm",
    # DistilBERT
    "transformer.layer": "encoder.layer",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    # The first BERT models
    ".gamma": ".weight",
    ".beta": ".bias",
}
_BERT_FIELDS = {"n_layers": "num_hidden_layers", "n_heads": "num_attention_heads", "activation": "hidden_act"}


def read_checkpoint(folder: Path, original: bool) -> bytes:
    """The packed encoder. With `original`, it keeps its 32-bit weights and cuts long texts."""
    for module in _document(folder, "modules.json"):
        if (kind := module["type"].rpartition(".")[2]) not in ("Transformer", "Pooling", "Normalize"):
            raise ValueError(f"it has a {kind} module, which lnt cannot run")
    network = {_BERT_FIELDS.get(name, name): value for name, value in _document(folder, "config.json").items()}
    architecture, sentences = Architecture.model_validate(network), _document(folder, "sentence_bert_config.json")
    positions = network["max_position_embeddings"] - architecture.first_position
    length = sentences.get("max_seq_length") or _document(folder, "tokenizer_config.json").get("model_max_length")
    config = EncoderConfig(
        architecture=architecture,
        pooling=_pooling(_document(folder, "1_Pooling/config.json")),
        lowercase=sentences.get("do_lower_case", False),
        max_tokens=min(length or positions, positions),
        truncates=original,
    )
    weights = _weights(folder, architecture)
    tokenizer = (folder / "tokenizer.json").read_bytes()
    return pack(config, tokenizer, weights if original else quantize(weights))


def _document(folder: Path, name: str) -> Any:
    return json.loads((folder / name).read_bytes()) if (folder / name).is_file() else {}


def _pooling(config: dict[str, Any]) -> Literal["mean", "cls"]:
    """Older models have a flag for each way of pooling, and newer ones name it."""
    flags = [name.removeprefix("pooling_mode_") for name, value in config.items() if value is True and "mode_" in name]
    match flags or [config.get("pooling_mode", "mean")]:
        case ["mean" | "mean_tokens"]:
            return "mean"
        case ["cls" | "cls_token"]:
            return "cls"
    raise ValueError("it pools tokens by neither their mean nor the first token")


def _weights(folder: Path, architecture: Architecture) -> Weights:
    weights = {}
    for name, array in safetensors.numpy.load_file(folder / "model.safetensors").items():
        name = name.removeprefix(architecture.model_type.removeprefix("xlm-") + ".")
        for theirs, berts in _BERT_NAMES.items():
            name = name.replace(theirs, berts)
        if name.startswith(("embeddings.", "encoder.")) and array.dtype.kind == "f":
            weights[name] = array.astype(np.float32, copy=False)
    return weights
