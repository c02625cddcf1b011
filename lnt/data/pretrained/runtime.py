"""From a text to its vector: tokenize it, run the transformer on each part, and pool the results."""

import math
from itertools import pairwise
from typing import Literal

import numpy as np
import onnxruntime
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from tokenizers import Tokenizer

from lnt.data.pretrained.transformer import Architecture, Transformer, Weights


class EncoderConfig(BaseModel):
    architecture: Architecture
    pooling: Literal["mean", "cls"]
    lowercase: bool
    max_tokens: int = Field(ge=4, le=8_192)
    truncates: bool
    """Whether text past `max_tokens` is dropped. Otherwise a long text gets the mean vector of its parts."""


def pack(config: EncoderConfig, tokenizer: bytes, weights: Weights) -> bytes:
    """One safetensors file, in which the JSON of the config and of the tokenizer are arrays of bytes."""
    documents = {"config": config.model_dump_json().encode(), "tokenizer": tokenizer}
    arrays = {name: np.frombuffer(document, np.uint8) for name, document in documents.items()}
    return safetensors.numpy.save(arrays | dict(weights))


class Runtime:
    version: str = onnxruntime.__version__

    def __init__(self, packed: bytes) -> None:
        arrays = safetensors.numpy.load(packed)
        self._config = EncoderConfig.model_validate_json(arrays.pop("config").tobytes())
        self._tokenizer = Tokenizer.from_buffer(arrays.pop("tokenizer").tobytes())
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._start_token, self._end_token = self._tokenizer.encode("").ids
        self._transformer = Transformer(self._config.architecture, arrays)

    def _tokens(self, text: str) -> list[int]:
        text = text.lower() if self._config.lowercase else text
        # Unlike `encode_batch`, this starts no thread pool, which would hang in a forked process.
        tokens: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return tokens

    def word_vector(self, word: str) -> NDArray[np.float32]:
        return self._transformer.embeddings(self._tokens(word) or [self._end_token]).mean(axis=0)

    def embed(self, text: str) -> NDArray[np.float32]:
        tokens = self._tokens(text)
        room = self._config.max_tokens - 2
        if self._config.truncates:
            tokens = tokens[:room]
        parts = max(math.ceil(len(tokens) / room), 1)
        bounds = (len(tokens) * part // parts for part in range(parts + 1))
        total = np.sum([self._pooled(tokens[start:end]) for start, end in pairwise(bounds)], axis=0)
        return total / max(float(np.linalg.norm(total)), 1e-12)

    def _pooled(self, tokens: list[int]) -> NDArray[np.float32]:
        vectors = self._transformer([self._start_token, *tokens, self._end_token])
        return vectors[0] if self._config.pooling == "cls" else vectors.mean(axis=0)
