"""Building dense or sparse feature matrices from blocks of rows or columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Matrix: TypeAlias = NDArray[np.float32] | sparse.csr_array
"""Shape (rows, features)."""


def sparse_rows(values: NDArray[np.float32], features: NDArray[Any], lengths: NDArray[Any], width: int) -> Matrix:
    """A CSR matrix from the non-zero values in row order, the feature index of each, and their number in each row."""
    ends = np.zeros(len(lengths) + 1, np.int32 if len(values) < 2**31 else np.int64)
    lengths.cumsum(out=ends[1:])
    return sparse.csr_array((values, features, ends), (len(lengths), width))


def stack_columns(blocks: Sequence[Matrix]) -> Matrix:
    """The blocks joined horizontally. The result is sparse if any block is."""
    if not any(map(sparse.issparse, blocks)):
        return np.ascontiguousarray(np.hstack(blocks))
    runs = (run if is_sparse else [_as_sparse([*run])] for is_sparse, run in groupby(blocks, sparse.issparse))
    return sparse.hstack([*chain.from_iterable(runs)], "csr", np.float32)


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
    stack = _stack_sparse if sparse.issparse(first) else _stack_dense
    return stack(chain([first], parts), (rows, first.shape[1]))


def _stack_dense(parts: Iterable[Matrix], shape: tuple[int, int]) -> Matrix:
    whole, end = np.empty(shape, np.float32), 0
    for part in parts:
        whole[end : end + len(part)] = part
        end += len(part)
    return whole


def _stack_sparse(parts: Iterable[sparse.csr_array], shape: tuple[int, int]) -> Matrix:
    # A bytearray can grow without being copied, unlike a NumPy array.
    values, columns, lengths = bytearray(), bytearray(), []
    for part in parts:
        values += part.data.data
        columns += part.indices.astype(np.int32, copy=False).data
        lengths.append(np.diff(part.indptr))
    return sparse_rows(
        np.frombuffer(values, np.float32), np.frombuffer(columns, np.int32), np.concatenate(lengths), shape[1]
    )
