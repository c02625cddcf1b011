"""Decomposable attention for entailment, after Parikh et al. 2016. This plain network knows nothing of rules."""

import torch
from torch import Tensor, nn


def feed_forward(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Dropout(0.2), nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))


class DecomposableAttention(nn.Module):
    def __init__(self, words: int, classes: int, width: int = 64) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width, padding_idx=0)
        self.attend = feed_forward(width, width)
        self.compare = feed_forward(3 * width, width)
        self.decide = feed_forward(2 * width, width).extend([nn.ReLU(), nn.Linear(width, classes)])

    def forward(self, premise: Tensor, hypothesis: Tensor) -> Tensor:
        """Each argument holds word ids, in shape (rows, words), padded with 0."""
        a, b = self.embed(premise), self.embed(hypothesis)
        scores = self.attend(a) @ self.attend(b).mT
        scores = scores.masked_fill((premise == 0)[:, :, None] | (hypothesis == 0)[:, None], -1e4)
        for_a, for_b = scores.softmax(dim=2) @ b, scores.softmax(dim=1).mT @ a
        return self.decide(torch.cat([self.summary(a, for_a, premise), self.summary(b, for_b, hypothesis)], dim=1))

    def summary(self, words: Tensor, aligned: Tensor, numbers: Tensor) -> Tensor:
        compared = self.compare(torch.cat([words, aligned, words * aligned], dim=2)).relu()
        return (compared * (numbers != 0)[:, :, None]).sum(dim=1)
