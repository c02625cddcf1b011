"""The networks that rules are added to: an MLP for tables, and a BiLSTM for tagging."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from lnt.data.features.featurizer import Featurizer
from lnt.data.splits import Rows
from lnt.methods.logic_layer.batches import Batch
from lnt.methods.logic_layer.lexicon import UNKNOWN, Lexicon
from lnt.training.inputs import Dropout, Features

Encoder = Featurizer | Lexicon


@dataclass(frozen=True)
class TrainingNoise:
    """Dropout on units and, for a tagger, on words."""

    dropout: Dropout
    keep: NDArray[np.float32] | None = None
    """For each entry of a lexicon, the probability that it is kept and not replaced by UNKNOWN."""
    visible: NDArray[np.bool_] | bool = True
    """Which features from the rules the network trains on. The weights of the others stay 0."""
    hidden_share: float = 0.0
    """The share of the words on which it sees none of those features."""

    def drop(self, units: Tensor) -> Tensor:
        return units * torch.as_tensor(self.dropout.factors(units.shape), device=units.device)

    def drop_words(self, entries: NDArray[np.int32]) -> NDArray[np.int32]:
        assert self.keep is not None
        return np.where(self.dropout.random.random(entries.shape) < self.keep[entries], entries, UNKNOWN)

    def visible_on(self, words: int) -> NDArray[np.bool_]:
        """A mask that broadcasts to (words, features)."""
        shown = self.dropout.random.random((words, 1)) >= self.hidden_share if self.hidden_share else True
        return np.asarray(self.visible & shown)


@dataclass(frozen=True)
class WordInputs:
    """What a tagger's network reads of a frame, with a row for each word."""

    entries: NDArray[np.int32]
    """Indices into a lexicon."""
    features: NDArray[np.bool_]
    """The conditions in the rules."""
    vectors: NDArray[np.float32]
    """The pretrained vectors of the distinct words. They have no columns if the lexicon has none."""
    vector_of_word: NDArray[np.int64]

    def dense(self, rows: Rows, visible: NDArray[np.bool_] | bool) -> NDArray[np.float32]:
        return np.concatenate([self.features[rows] & visible, self.vectors[self.vector_of_word[rows]]], axis=-1)


class Mlp(nn.Module):
    def __init__(self, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(1, features, hidden).uniform_(-1, 1) / math.sqrt(max(features, 1)))
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.output = nn.Linear(hidden, classes)

    def forward(self, features: Features, batch: Batch, noise: TrainingNoise | None = None) -> Tensor:
        """Logits of shape (rows, classes)."""
        hidden = (features.batch(batch.rows[None]).project(self.weight)[0].T + self.bias).relu()
        logits: Tensor = self.output(noise.drop(hidden) if noise else hidden)
        return logits


class BiLstm(nn.Module):
    """A word's vector is the sum of its features' embeddings. Those start at 0, so an unseen one adds nothing."""

    def __init__(self, entries: int, hidden: int, tags: int, dense: int = 0) -> None:
        super().__init__()
        self.embeddings = nn.EmbeddingBag.from_pretrained(
            torch.zeros(entries, hidden), freeze=False, mode="sum", padding_idx=UNKNOWN
        )
        self.rightward, self.leftward = (nn.LSTM(hidden, hidden, batch_first=True) for _ in range(2))
        self.output = nn.Linear(2 * hidden, tags)
        self.dense = nn.Parameter(torch.zeros(dense, hidden)) if dense else None

    def forward(self, inputs: WordInputs, batch: Batch, noise: TrainingNoise | None = None) -> Tensor:
        """Logits of shape (sentences, longest, tags)."""
        rows, device = batch.rows.ravel(), batch.mask.device
        entries = noise.drop_words(inputs.entries[rows]) if noise else inputs.entries[rows]
        words = self.embeddings(torch.as_tensor(entries, device=device))
        if self.dense is not None:
            dense = inputs.dense(rows, noise.visible_on(len(rows)) if noise else True)
            words = words.addmm(torch.as_tensor(dense, device=device), self.dense)
        words = (noise.drop(words) if noise else words).unflatten(0, batch.mask.shape)
        # Mirroring each sentence within its own length puts the padding last in both directions, where no word
        # can see it. Packed sequences would do the same, but miss the CPU's fused kernel.
        mirror = _mirror(batch.mask)

        def mirrored(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, mirror).view(states.shape)

        states = torch.cat([self.rightward(words)[0], mirrored(self.leftward(mirrored(words))[0])], dim=2)
        logits: Tensor = self.output(noise.drop(states) if noise else states)
        return logits


def _mirror(mask: Tensor) -> Tensor:
    sentences, positions = (torch.arange(size, device=mask.device) for size in mask.shape)
    opposite = (mask.sum(dim=1, keepdim=True) - 1 - positions) % len(positions)
    return (sentences[:, None] * len(positions) + opposite).flatten()


def new_network(encoder: Encoder, hidden: int, classes: int, rule_features: int) -> nn.Module:
    if isinstance(encoder, Featurizer):
        return Mlp(encoder.width, hidden, classes)
    return BiLstm(encoder.width, hidden, classes, rule_features + (encoder.vectors.width if encoder.vectors else 0))


def network_inputs(
    encoder: Encoder, frame: pl.DataFrame, rule_features: NDArray[np.bool_], device: torch.device
) -> Any:
    """What the encoder's network takes as its first argument."""
    if isinstance(encoder, Featurizer):
        return Features(encoder.encode(frame), device)
    frame = encoder.normalized(frame)
    no_vectors = np.empty((1, 0), np.float32), np.zeros(frame.height, np.int64)
    vectors = encoder.vectors.look_up(frame[encoder.words]) if encoder.vectors else no_vectors
    return WordInputs(encoder.encode(frame), rule_features, *vectors)
