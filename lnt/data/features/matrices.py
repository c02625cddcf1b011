"""Building dense or sparse feature matrices from blocks of rows or columns."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, groupby
from typing import Any, TypeAlias, Union

import numpy as np
import scipy  # Its submodules load on first use, and a model of a plain table needs none.
from numpy.typing import NDArray

Matrix: TypeAlias = Union[NDArray[np.float32], "scipy.sparse.csr_array"]
"""Shape (rows, features)."""


def sparse_rows(values: NDArray[np.float32], features: NDArray[Any], lengths: NDArray[Any], width: int) -> Matrix:
    """A CSR matrix from the non-zero values in row order, the feature index of each, and their number in each row."""
    ends = np.zeros(len(lengths) + 1, np.int32 if len(values) < 2**31 else np.int64)
    lengths.cumsum(out=ends[1:])
    return scipy.sparse.csr_array((values, features, ends), (len(lengths), width))


def _is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def stack_columns(blocks: Sequence[Matrix]) -> Matrix:
    """The blocks joined horizontally. The result is sparse if any block is."""
    if all(map(_is_dense, blocks)):
        return np.ascontiguousarray(np.hstack(blocks))
    runs = ([_as_sparse([*run])] if is_dense else run for is_dense, run in groupby(blocks, _is_dense))
    return scipy.sparse.hstack([*chain.from_iterable(runs)], "csr", np.float32)


def product(blocks: Sequence[Matrix], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """`stack_columns(blocks) @ weights`. Joining sparse blocks would take longer than multiplying them."""
    terms, start = [], 0
    for is_dense, run in groupby(blocks, _is_dense):
        for block in [np.concatenate([*run], axis=1)] if is_dense else run:
            part = weights[start : start + block.shape[1]]
            # A product of two dense matrices would round a row's result differently at each position in the batch.
            terms.append(
                np.vecmat(np.ascontiguousarray(block), part) if isinstance(block, np.ndarray) else block @ part
            )
            start += block.shape[1]
    return reduce(np.add, terms)


def _as_sparse(blocks: Sequence[Matrix]) -> Matrix:
    """Dense blocks as one CSR matrix. SciPy's conversion is several times slower, since it goes through COO."""
    dense = np.hstack(blocks)
    filled, width = dense != 0, dense.shape[1]
    features = np.broadcast_to(np.arange(width, dtype=np.int32), dense.shape)
    return sparse_rows(dense[filled], features[filled], filled.sum(axis=1), width)


def stack_rows(parts: Iterator[Matrix], rows: int) -> Matrix:
    """The parts joined vertically. Unlike `vstack`, it needs memory only for the result and one part."""
    first = next(parts)
    if first.shape[0] == rows:
        return first
    stack = _stack_dense if _is_dense(first) else _stack_sparse
    return stack(chain([first], parts), (rows, first.shape[1]))


def _stack_dense(parts: Iterable[Matrix], shape: tuple[int, int]) -> Matrix:
    whole, end = np.empty(shape, np.float32), 0
    for part in parts:
        whole[end : end + len(part)] = part
        end += len(part)
    return whole


def _stack_sparse(parts: Iterable["scipy.sparse.csr_array"], shape: tuple[int, int]) -> Matrix:
    # A bytearray can grow without being copied, unlike a NumPy array.
    values, columns, lengths = bytearray(), bytearray(), []
    for part in parts:
        values += part.data.data
        columns += part.indices.astype(np.int32, copy=False).data
        lengths.append(np.diff(part.indptr))
    return sparse_rows(
        np.frombuffer(values, np.float32), np.frombuffer(columns, np.int32), np.concatenate(lengths), shape[1]
    )
