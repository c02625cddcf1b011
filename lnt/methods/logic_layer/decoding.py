"""Choosing the tags of a whole sentence at once, as a linear-chain conditional random field (CRF) does.

A sequence of tags scores the sum of its logits, less a rule's rho for each pair of neighbours that breaks the rule.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Chain:
    """The scores of all sequences of tags for a batch of sentences."""

    logits: Tensor
    """Shape (sentences, longest, tags)."""
    mask: Tensor
    """False on padding."""
    tables: Tensor
    """Shape (tables, previous tag, tag): 1 for the pairs that break a rule."""
    penalties: Tensor
    """Shape (sentences, longest, tables): the rule's rho where its table applies, and otherwise 0."""

    def best(self) -> Tensor:
        """The tags with the highest score, by the Viterbi algorithm, in shape (sentences, longest)."""
        scores, previous = self.logits[:, 0], []
        unchanged = torch.arange(scores.shape[1], device=scores.device)
        for word in range(1, self.mask.shape[1]):
            extended, chosen = self._extended(scores, word).max(dim=1)
            scores = torch.where(self.mask[:, word, None], extended, scores)
            previous.append(torch.where(self.mask[:, word, None], chosen, unchanged))
        tags = [scores.argmax(dim=1, keepdim=True)]
        for chosen in reversed(previous):
            tags.append(chosen.gather(1, tags[-1]))
        return torch.cat(tags[::-1], dim=1)

    def marginals(self) -> Tensor:
        """Each word's probability of each tag, which is the gradient of the log partition function."""
        with torch.enable_grad():
            logits = self.logits.detach().requires_grad_()
            chain = Chain(logits, self.mask, self.tables, self.penalties.detach())
            return torch.autograd.grad(chain._log_partition(), logits)[0]

    def loss(self, tags: Tensor) -> Tensor:
        """The negative log-likelihood of these tags, summed over the sentences."""
        of_words = self.logits.gather(2, tags[..., None])[..., 0]
        of_pairs = (self.tables.permute(1, 2, 0)[tags[:, :-1], tags[:, 1:]] * self.penalties[:, 1:]).sum(dim=2)
        return self._log_partition() - of_words[self.mask].sum() + of_pairs[self.mask[:, 1:]].sum()

    def _log_partition(self) -> Tensor:
        scores = self.logits[:, 0]
        for word in range(1, self.mask.shape[1]):
            scores = torch.where(self.mask[:, word, None], self._extended(scores, word).logsumexp(dim=1), scores)
        return scores.logsumexp(dim=1).sum()

    def _extended(self, scores: Tensor, word: int) -> Tensor:
        """The scores up to the previous word, extended by each tag, in shape (sentences, previous tag, tag)."""
        penalties = (self.penalties[:, word] @ self.tables.flatten(1)).unflatten(1, self.tables.shape[1:])
        return scores[:, :, None] - penalties + self.logits[:, word, None]
