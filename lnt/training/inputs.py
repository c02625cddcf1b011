"""Batches of dense or sparse features, with the forward and backward pass of a network's first layer.

A batch has separate rows for each trial. First-layer weights have shape (trials, features, units).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from lnt.data.features.matrices import Matrix


@dataclass(frozen=True)
class Dropout:
    share: float
    random: np.random.Generator

    def kept(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        return self.random.random(shape, np.float32) >= self.share

    @property
    def scale(self) -> np.float32:
        """The factor for the features that are kept, so that their expected value is unchanged."""
        return 1 / np.float32(1 - self.share)

    def factors(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        return self.kept(shape) * self.scale


class Inputs(Protocol):
    def project(self, weights: Tensor) -> Tensor:
        """The rows times the weights, in shape (trials, units, rows)."""

    def backward(self, gradient: Tensor, out: Tensor) -> None:
        """Write the weights' gradient to `out`, given that of `project`'s result."""

    def gated(self, gates: Tensor, gate_of_feature: Tensor) -> "Inputs":
        """Multiply each feature by its gate. `gates` has shape (trials, gates, rows)."""

    def backward_to_gates(self, weights: Tensor, gradient: Tensor, gate_of_feature: Tensor, out: Tensor) -> None:
        """Add the gates' gradient to `out`, given that of the gated rows' projection."""


@dataclass(frozen=True)
class DenseInputs:
    values: Tensor
    """Shape (trials, features, rows)."""

    def project(self, weights: Tensor) -> Tensor:
        return torch.bmm(weights.mT, self.values)

    def backward(self, gradient: Tensor, out: Tensor) -> None:
        torch.bmm(self.values, gradient.mT, out=out)

    def gated(self, gates: Tensor, gate_of_feature: Tensor) -> Inputs:
        return DenseInputs(gates.index_select(1, gate_of_feature).mul_(self.values))

    def backward_to_gates(self, weights: Tensor, gradient: Tensor, gate_of_feature: Tensor, out: Tensor) -> None:
        out.index_add_(1, gate_of_feature, torch.bmm(weights, gradient).mul_(self.values))


class SparseInputs:
    """All trials' rows as one block-diagonal matrix, so that one product serves them all."""

    def __init__(self, rows: sparse.csr_array, trials: int, device: torch.device, dropout: Dropout | None) -> None:
        self._trials, self._device = trials, device
        self._height, self._width = rows.shape[0] // trials, rows.shape[1]
        values, features, ends = rows.data, rows.indices, rows.indptr
        if dropout:
            kept = np.flatnonzero(dropout.kept(values.shape))
            values, features = values[kept] * dropout.scale, features[kept]
            ends = np.searchsorted(kept, ends).astype(ends.dtype)
        if trials > 1:
            shifts = np.arange(trials, dtype=features.dtype) * self._width
            features = features + np.repeat(shifts, np.diff(ends[:: self._height]))
        self._parts = values, features, ends

    def _tensors(self, *parts: NDArray[Any]) -> list[Tensor]:
        return [torch.as_tensor(part, device=self._device) for part in parts]

    @cached_property
    def _by_row(self) -> list[Tensor]:
        return self._tensors(*self._parts)

    def project(self, weights: Tensor) -> Tensor:
        values, features, ends = self._by_row
        return _product(values, features, ends, weights).view(self._trials, self._height, -1).mT.contiguous()

    def backward(self, gradient: Tensor, out: Tensor) -> None:
        columns = sparse.csr_array(self._parts, (self._trials * self._height, self._trials * self._width)).tocsc()
        # Most text features occur in no row of a batch, so only the others get a gradient.
        present = np.flatnonzero(columns.indptr[1:] > columns.indptr[:-1])
        values, rows, ends, places = self._tensors(
            columns.data, columns.indices, columns.indptr[np.append(present, -1)], present
        )
        out.zero_().flatten(0, 1).index_copy_(0, places, _product(values, rows, ends, gradient.mT))

    @cached_property
    def _places(self) -> tuple[Tensor, Tensor, Tensor]:
        """The trial, the feature and the row of each stored value."""
        _, features, ends = self._by_row
        rows = torch.repeat_interleave(ends.diff().long())
        return rows // self._height, features % self._width, rows % self._height

    def gated(self, gates: Tensor, gate_of_feature: Tensor) -> Inputs:
        trials, features, rows = self._places
        values = self._by_row[0] * gates[trials, gate_of_feature[features], rows]
        parts = values.cpu().numpy(), features.cpu().numpy(), self._parts[2]
        matrix = sparse.csr_array(parts, (self._trials * self._height, self._width))
        return SparseInputs(matrix, self._trials, self._device, None)

    def backward_to_gates(self, weights: Tensor, gradient: Tensor, gate_of_feature: Tensor, out: Tensor) -> None:
        trials, features, rows = self._places
        products = torch.linalg.vecdot(weights[trials, features], gradient.mT.contiguous()[trials, rows])
        out.index_put_((trials, gate_of_feature[features], rows), products.mul_(self._by_row[0]), accumulate=True)


def _product(values: Tensor, indices: Tensor, ends: Tensor, dense: Tensor) -> Tensor:
    """A weighted embedding bag is a sparse product, and several times faster than torch.sparse.mm."""
    table = dense.flatten(0, 1).contiguous()
    return torch.nn.functional.embedding_bag(
        indices, table, ends, mode="sum", per_sample_weights=values, include_last_offset=True
    )


class Features:
    """A feature matrix, from which batches are taken and moved to a device."""

    def __init__(self, matrix: Matrix, device: torch.device) -> None:
        self.width: int = matrix.shape[1]
        self.device = device
        self._matrix = matrix if sparse.issparse(matrix) else torch.as_tensor(matrix, device=device)

    def batches(self, rows: NDArray[np.int64], dropout: Dropout | None = None) -> Iterator[Inputs]:
        """`rows` has shape (steps, trials, rows)."""
        if isinstance(self._matrix, Tensor):
            values = _rows_last(self._matrix, rows)
            if dropout:
                values.mT.mul_(torch.as_tensor(dropout.factors(values.mT.shape), device=self.device))
            # Products with a few transposed features are slower than copying them first.
            return map(DenseInputs, (values.contiguous() if self.width < 16 else values).unbind())
        return (SparseInputs(self._matrix[step.ravel()], len(step), self.device, dropout) for step in rows)

    def batch(self, rows: NDArray[np.int64]) -> Inputs:
        """`rows` has shape (trials, rows)."""
        return next(self.batches(rows[None]))


class GatedFeatures(Features):
    """Features that are multiplied by the gates that `choose` computes for each batch."""

    def __init__(self, features: Features, choose: Callable[[Inputs, int], Tensor], gate_of_feature: Tensor) -> None:
        self.width, self.device = features.width, features.device
        self._features, self._choose, self._owners = features, choose, gate_of_feature

    def batches(self, rows: NDArray[np.int64], dropout: Dropout | None = None) -> Iterator[Inputs]:
        for inputs in self._features.batches(rows, dropout):
            yield inputs.gated(self._choose(inputs, rows.shape[-1]), self._owners)


def gather(table: Tensor, rows: NDArray[np.int64]) -> Tensor:
    """Take `rows` from a table of shape (all rows, columns), in shape (*leading axes of `rows`, columns, rows)."""
    return _rows_last(table, rows).contiguous()


def _rows_last(table: Tensor, rows: NDArray[np.int64]) -> Tensor:
    taken = table.index_select(0, torch.as_tensor(rows.ravel(), device=table.device))
    return taken.view(*rows.shape, table.shape[1]).mT
