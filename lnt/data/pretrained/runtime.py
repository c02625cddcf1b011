"""From a text to its vector: tokenize it, run the transformer on each part, and pool the results."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

import numpy as np
import onnxruntime
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from tokenizers import Encoding, Tokenizer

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

    def _tokenize(self, text: str) -> Encoding:
        text = text.lower() if self._config.lowercase else text
        # Unlike `encode_batch`, this starts no thread pool, which would hang in a forked process.
        return self._tokenizer.encode(text, add_special_tokens=False)

    def word_vector(self, word: str) -> NDArray[np.float32]:
        return self._transformer.embeddings(self._tokenize(word).ids or [self._end_token]).mean(axis=0)

    def embed(self, text: str) -> NDArray[np.float32]:
        total = np.sum([self._pooled(vectors) for vectors in self._run(self._tokenize(text).ids)], axis=0)
        return total / _length(total)

    def embed_tokens(self, text: str) -> tuple[list[tuple[int, int]], NDArray[np.float32]]:
        """A token gets its own output vector, plus an equal share of whatever else the pooled vector holds."""
        tokens, shares = self._tokenize(text), []
        for vectors in self._run(tokens.ids):
            own = vectors[1:-1] / len(vectors)
            shares.append(own + (self._pooled(vectors) - own.sum(axis=0)) / max(len(own), 1))
        joined = np.vstack(shares)
        return tokens.offsets[: len(joined)], joined / _length(joined.sum(axis=0))

    def _run(self, tokens: list[int]) -> Iterator[NDArray[np.float32]]:
        """For each part of a text, the output vectors of its tokens, between those of the start and end tokens."""
        room = self._config.max_tokens - 2
        if self._config.truncates:
            tokens = tokens[:room]
        parts = max(math.ceil(len(tokens) / room), 1)
        for start, end in pairwise(len(tokens) * part // parts for part in range(parts + 1)):
            yield self._transformer([self._start_token, *tokens[start:end], self._end_token])

    def _pooled(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        return vectors[0] if self._config.pooling == "cls" else vectors.mean(axis=0)


def _length(vector: NDArray[np.float32]) -> float:
    return max(float(np.linalg.norm(vector)), 1e-12)
