"""What the teacher knows of each row before it sees a label: kernel features, rule votes and prior scores.

Like the featurizer, these are fitted once on the training rows, and every fold shares them.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from lnt.data.features.matrices import Matrix
from lnt.data.splits import Rows, Split
from lnt.methods.distillation.auto.claims import Claims
from lnt.methods.distillation.auto.kernels import Dense, Kernel, TableKernel, TextKernel, total_variance
from lnt.methods.distillation.shared import EncodedData

_MOST_LABELED, _MOST_UNLABELED = 3_000, 6_000
"""The teacher is fitted on a sample of this size. The student also learns from all the other labels."""
_RIDGE, _RIDGE_STEPS = 0.03, 8
_FEW_VOTES = 5
"""A claim with this many votes in the sample gets half of the usual weight in the ridge regression."""


@dataclass(frozen=True)
class Inputs:
    """Every array has one row for each row of the data."""

    kernels: dict[str, Dense]
    """The kernel features of the `text` columns and of the other columns, which are called the `table`."""
    table: Matrix | None
    name_scores: Dense
    """Shape (rows, classes): the similarity of the text to each class's name."""
    votes: Dense
    """Shape (rows, claims)."""
    rule_scores: Dense
    """Shape (rows, classes): the rules' vote as a linear model predicts it, also on rows where no rule fires."""

    def take(self, positions: Rows) -> Self:
        kernels = {name: features[positions] for name, features in self.kernels.items()}
        table = None if self.table is None else self.table[positions]
        arrays = (array[positions] for array in (self.name_scores, self.votes, self.rule_scores))
        return type(self)(kernels, table, *arrays)


Training = list[tuple[Inputs, Dense]]
"""For each fold, the inputs that its models learn from, and the labels, one-hot in shape (rows, outcomes)."""


class Sample:
    """A sample of the training rows, with the labeled ones first, and the kernels that are fitted on it."""

    def __init__(self, encoded: EncodedData, split: Split) -> None:
        self.encoded, schema, random = encoded, encoded.data.schema, np.random.default_rng(0)
        labeled = random.permutation(split.known)
        # The first label of each class is kept, however rare the class is.
        firsts = np.unique(encoded.data.labels[labeled], return_index=True)[1]
        has_outcome = encoded.data.targets(labeled[firsts]).T > 0
        firsts = np.array(list(dict.fromkeys(firsts[has].min() for has in has_outcome if has.any())), np.int64)
        labeled = np.concatenate([labeled[firsts], np.delete(labeled, firsts)])[:_MOST_LABELED]
        self.rows = np.concatenate([labeled, random.permutation(split.unlabeled)[:_MOST_UNLABELED]])
        self.positions = np.full(len(encoded.data.labels), -1)
        """For each row of the data, its position in the sample, or -1."""
        self.positions[self.rows] = np.arange(len(self.rows))
        texts = schema.text_features
        view = replace(encoded.default_view, words=bool(texts), letters=bool(texts))
        self.featurizer, self.matrix = encoded.features_for(view)
        parts = {"text": texts, "table": [name for name in schema.features if name not in texts]}
        self.columns = {part: names for part, names in parts.items() if names}
        self._kernels: dict[str, Kernel] = {}
        for part, matrix in self._matrices(self.rows).items():
            if part == "text":
                featurizer = self.featurizer.only(texts)
                self._kernels[part] = TextKernel(matrix, len(labeled), featurizer, schema.class_descriptions)
            else:
                self._kernels[part] = TableKernel(matrix, len(labeled))
        self._features = lru_cache(4)(self._compute_features)
        self._name_scaler = _Scaler(self._features(self.rows.tobytes())[2])

    def _matrices(self, rows: Rows) -> dict[str, Matrix]:
        matrix, featurizer = self.matrix[rows], self.featurizer
        if len(self.columns) == 1:
            return dict.fromkeys(self.columns, matrix)
        return {part: matrix[:, featurizer.features_of(names)] for part, names in self.columns.items()}

    def _compute_features(self, row_bytes: bytes) -> tuple[dict[str, Dense], Matrix | None, Dense]:
        rows = np.frombuffer(row_bytes, np.int64)
        matrices, kernels = self._matrices(rows), {}
        name_scores = np.zeros((len(rows), len(self.encoded.data.schema.classes)), np.float32)
        for part, kernel in self._kernels.items():
            kernels[part], to_names = kernel.features(matrices[part])
            name_scores += to_names
        return kernels, matrices.get("table"), name_scores

    def inputs(self, rows: Rows, rules: "RuleModel") -> Inputs:
        kernels, table, name_scores = self._features(rows.astype(np.int64).tobytes())
        return Inputs(kernels, table, self._name_scaler(name_scores), rules.claims.votes(rows), rules.scores(rows))


class RuleModel:
    """A ridge regression from the features to the rules' vote. It carries the rules to the rows that they miss."""

    def __init__(self, sample: Sample, claims: Claims) -> None:
        self.claims, self._matrix = claims, sample.matrix
        self._weights = np.zeros((self._matrix.shape[1], claims.space.classes), np.float32)
        if claims:
            votes = claims.votes(sample.rows)
            named = claims.favoured / claims.space.group_sums(claims.favoured).clip(min=1)
            if claims.space.multi_label:
                # Classes do not compete, so a row on which a class's rules do not fire is the evidence against it.
                targets, weights = claims.space.logits(votes @ named).clip(-1, 1), np.ones(len(votes), np.float32)
            else:
                targets, weights = _balanced_votes(votes, named)
            used = weights > 0
            self._weights = _ridge(self._matrix[sample.rows[used]], targets[used], weights[used] / weights.sum())
        self._scaler = _Scaler(self._matrix[sample.rows] @ self._weights)

    def scores(self, rows: Rows) -> Dense:
        if not self.claims:
            return np.zeros((len(rows), self._weights.shape[1]), np.float32)
        return self._scaler(self._matrix[rows] @ self._weights)


class _Scaler:
    """Standardises scores of shape (rows, classes), with one scale for all classes."""

    def __init__(self, scores: Dense) -> None:
        self._mean = scores.mean(axis=0)
        centred = scores - self._mean
        self._deviation = max(float((centred - centred.mean(axis=1, keepdims=True)).std()), 1e-3)

    def __call__(self, scores: Dense) -> Dense:
        return (scores - self._mean) / self._deviation


def _balanced_votes(votes: Dense, named: Dense) -> tuple[Dense, Dense]:
    """Each row's vote by class, centred, and the row's weight. `named` has shape (claims, classes).

    Each class gets the same total weight, and so does each of its claims, since how often a rule fires says little of
    how common its class is or how good the rule is.
    """
    if (without_rules := ~named.any(axis=0)).any():
        # People often write rules only for the rare class. The rows that those miss stand for the other classes.
        votes = np.column_stack([votes, np.maximum(1 - votes.sum(axis=1), 0)])
        named = np.vstack([named, without_rules / without_rules.sum()], dtype=np.float32)
    cast = np.maximum(votes.sum(axis=1, keepdims=True), 1)
    shares, weights = votes @ named / cast, votes / (votes.sum(axis=0) + _FEW_VOTES) @ named
    weights /= np.maximum(weights.sum(axis=0), 1) * cast
    return shares - shares.mean(axis=1, keepdims=True), weights.sum(axis=1)


def _ridge(features: Matrix, targets: Dense, weights: Dense) -> Dense:
    """Weighted ridge regression by conjugate gradients. SciPy's solvers take only one column of targets at a time."""
    penalty = _RIDGE * total_variance(features)

    def correlate(values: Dense) -> Dense:
        return features.T @ (weights[:, None] * (values - weights @ values))

    # Subtracting one row changes nothing, except that constant targets give exact zeros in place of rounding errors.
    residual = direction = correlate(targets - targets[:1])
    solution = np.zeros_like(residual)
    for _ in range(_RIDGE_STEPS):
        product, length = correlate(features @ direction) + penalty * direction, (residual**2).sum(axis=0) + 1e-20
        step = length / ((direction * product).sum(axis=0) + 1e-20)
        solution, residual = solution + step * direction, residual - step * product
        direction = residual + (residual**2).sum(axis=0) / length * direction
    return solution
