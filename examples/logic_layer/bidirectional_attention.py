"""A small BiDAF for reading comprehension, after Seo et al. 2017. This plain network knows nothing of rules."""

import torch
from torch import Tensor, nn


class Encoder(nn.Module):
    """A bidirectional LSTM whose backward half starts at each row's last word, and so never reads padding first."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.3)
        self.forward_lstm, self.backward_lstm = (nn.LSTM(inputs, width // 2, batch_first=True) for _ in range(2))

    def forward(self, words: Tensor, real: Tensor) -> Tensor:
        words, length = self.dropout(words), real.shape[1]
        mirror = torch.arange(len(words))[:, None], (real.sum(dim=1, keepdim=True) - 1 - torch.arange(length)) % length
        return torch.cat([self.forward_lstm(words)[0], self.backward_lstm(words[mirror])[0][mirror]], dim=2)


class Similarity(nn.Module):
    """w . [c; q; c * q] for each word c of the context and each word q of the question."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.context, self.question = nn.Linear(width, 1), nn.Linear(width, 1)
        self.product = nn.Parameter(torch.full((width,), width**-0.5))

    def forward(self, context: Tensor, question: Tensor) -> Tensor:
        return self.context(context) + self.question(question).mT + (context * self.product) @ question.mT


class BidirectionalAttention(nn.Module):
    def __init__(self, words: int, width: int = 32) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width, padding_idx=0)
        self.encode = Encoder(width, width)
        self.similarity = Similarity(width)
        self.model = Encoder(4 * width, width)
        self.start, self.end = nn.Linear(width, 1), nn.Linear(width, 1)

    def forward(self, context: Tensor, question: Tensor) -> Tensor:
        """From word ids, padded with 0, to the logits of the answer's first and last word: (rows, words, 2)."""
        in_context, in_question = context != 0, question != 0
        c, q = self.embed(context), self.embed(question)
        c, q = c + self.encode(c, in_context), q + self.encode(q, in_question)
        scores = self.similarity(c, q).masked_fill(~(in_context[:, :, None] & in_question[:, None]), -1e4)
        attended = scores.softmax(dim=2) @ q
        salient = scores.amax(dim=2).softmax(dim=1)[:, None] @ c
        modelled = self.model(torch.cat([c, attended, c * attended, c * salient], dim=2), in_context)
        return torch.cat([self.start(modelled), self.end(modelled)], dim=2).masked_fill(~in_context[:, :, None], -1e4)
