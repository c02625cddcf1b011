"""A BERT-style transformer on ONNX Runtime.

The graph is built here from the weights. So a model needs no ONNX export, and no graph from a user's file is ever run.
"""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from pydantic import BaseModel, Field

Weights = Mapping[str, NDArray[Any]]
"""By the names that BERT gives them. An integer matrix `x.weight` has a factor for each of its rows in `x.scale`."""

_WORDS, _POSITIONS = "embeddings.word_embeddings", "embeddings.position_embeddings.weight"
_TOKEN_TYPES, _RELATIVE_BIAS = "embeddings.token_type_embeddings.weight", "encoder.relative_attention_bias.weight"
_RUNTIME = "com.microsoft"
_WIDEST_IN_INTEGERS = 384
"""Wider models have a few huge activations, beside which the rest would be rounded away, so they use floats."""


class Architecture(BaseModel):
    """The fields have the names that they have in a model's config.json."""

    model_type: Literal["bert", "roberta", "xlm-roberta", "mpnet", "distilbert"]
    num_hidden_layers: int = Field(ge=1, le=48)
    num_attention_heads: int = Field(ge=1)
    layer_norm_eps: float = 1e-12
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"

    @property
    def first_position(self) -> int:
        """RoBERTa and MPNet keep the first two position embeddings for padding."""
        return 0 if self.model_type in ("bert", "distilbert") else 2


def quantize(weights: Weights) -> Weights:
    """Store the large matrices as 8-bit integers, which takes a quarter of the space and a third of the time."""
    quantized = dict(weights)
    for name, matrix in weights.items():
        layer = name.removesuffix(".weight")
        if layer == _WORDS or (matrix.ndim == 2 and name.startswith("encoder.layer.")):
            # On processors without VNNI instructions, sums of products overflow unless weights keep to 7 bits.
            scale = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / (127 if layer == _WORDS else 63)
            quantized[name], quantized[f"{layer}.scale"] = np.rint(matrix / scale[:, None]).astype(np.int8), scale
    return quantized


class Transformer:
    """It runs in the calling thread and starts no other, so threads may share it and a process may fork."""

    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        self._weights, self._first_position = weights, architecture.first_position
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Higher levels fuse each sum with its normalization, into an operator that is several times slower.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        graph = _Graph(architecture, weights).to_bytes()
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def embeddings(self, tokens: list[int]) -> NDArray[np.float32]:
        """The vector that each token has before any layer, whatever its context."""
        vectors = self._weights[f"{_WORDS}.weight"][tokens].astype(np.float32)
        if f"{_WORDS}.scale" in self._weights:
            vectors *= self._weights[f"{_WORDS}.scale"][tokens, None]
        return vectors

    def __call__(self, tokens: list[int]) -> NDArray[np.float32]:
        """A vector for each token of one text.

        Texts are never batched. The runtime quantizes a layer's whole input with one scale, so in a batch the vectors
        of a text would depend on the other texts.
        """
        weights, inputs = self._weights, self.embeddings(tokens)
        inputs += weights[_POSITIONS][self._first_position :][: len(tokens)]
        if _TOKEN_TYPES in weights:
            inputs += weights[_TOKEN_TYPES][0]
        feed = {"inputs": inputs[None]}
        if _RELATIVE_BIAS in weights:
            feed["bias"] = weights[_RELATIVE_BIAS].T[None, :, _distance_buckets(len(tokens))]
        return self._session.run(None, feed)[0][0]


def _distance_buckets(length: int) -> NDArray[np.int64]:
    """MPNet's 16 buckets in each direction for the distance between two tokens. From 8 on, they widen by steps."""
    offsets = np.arange(length) - np.arange(length)[:, None]
    return np.digitize(np.abs(offsets), [*range(1, 9), 12, 16, 23, 32, 46, 64, 91]) + 16 * (offsets > 0)


class _Graph:
    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        self._architecture, self._weights = architecture, weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def to_bytes(self) -> bytes:
        hidden = self._normalize("embeddings", "inputs")
        for layer in range(self._architecture.num_hidden_layers):
            hidden = self._layer(f"encoder.layer.{layer}", hidden)
        names = ["inputs", "bias", hidden] if _RELATIVE_BIAS in self._weights else ["inputs", hidden]
        *inputs, output = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
        graph = helper.make_graph(self._nodes, "encoder", inputs, [output], self._constants)
        operators = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=operators).SerializeToString()

    def _layer(self, name: str, hidden: str) -> str:
        operands = [self._linear(f"{name}.attention.self.{part}", hidden) for part in ("query", "key", "value")]
        if _RELATIVE_BIAS in self._weights:
            operands += ["", "", "bias"]
        heads = self._architecture.num_attention_heads
        attended = self._add("MultiHeadAttention", *operands, domain=_RUNTIME, num_heads=heads)
        hidden = self._residual(f"{name}.attention.output", attended, hidden)
        widened = self._add("Gelu", self._linear(f"{name}.intermediate.dense", hidden), domain=_RUNTIME)
        return self._residual(f"{name}.output", widened, hidden)

    def _residual(self, name: str, inputs: str, skipped: str) -> str:
        return self._normalize(name, self._add("Add", self._linear(f"{name}.dense", inputs), skipped))

    def _normalize(self, name: str, inputs: str) -> str:
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self._add("LayerNormalization", inputs, scale, shift, epsilon=self._architecture.layer_norm_eps)

    def _linear(self, name: str, inputs: str) -> str:
        matrix, bias = self._weights[f"{name}.weight"].T, self._weights[f"{name}.bias"]
        scale = self._weights.get(f"{name}.scale")
        if scale is not None and min(matrix.shape) <= _WIDEST_IN_INTEGERS:
            return self._add("DynamicQuantizeMatMul", inputs, matrix, scale, "", bias, domain=_RUNTIME)
        return self._add("Add", self._add("MatMul", inputs, matrix if scale is None else matrix * scale), bias)

    def _add(self, operator: str, *operands: str | NDArray[Any], **attributes: Any) -> str:
        """Append a node, and return the name of its result. An empty name skips an optional operand."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        self._nodes.append(helper.make_node(operator, names, [f"node_{len(self._nodes)}"], **attributes))
        return self._nodes[-1].output[0]

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name
