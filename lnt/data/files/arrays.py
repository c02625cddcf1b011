"""Tables whose cells are arrays of numbers, such as images. They come from .npz files, or from NumPy itself."""

import zipfile
from collections.abc import Mapping
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.files.sizes import check_size
from lnt.data.files.unpacking import open_zip
from lnt.errors import InputError
from lnt.spec.data import ArrayProfile, ColumnProfile, Profile

_MOST_AXES = 8
_LARGEST = 1e18

Arrays = dict[str, NDArray[Any]]


def read_npz(content: bytes) -> Arrays:
    """The arrays of an .npz file. Nothing is unpickled."""
    with open_zip(content, ".npz") as archive:
        try:
            return {member.filename.removesuffix(".npy"): _read_npy(archive, member) for member in archive.infolist()}
        except (SyntaxError, TokenError):
            raise ValueError("the header of an array is damaged") from None


def write_npz(file: IO[bytes], given: Mapping[str, Any]) -> None:
    # numpy.savez would take an array named `file` for its own argument.
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in given.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, numbers(name, values))


def _read_npy(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        is_version_1 = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        _require_numbers(member.filename.removesuffix(".npy"), dtype)
        # NumPy reserves whatever memory the header asks for.
        if np.prod(shape, dtype=object) * dtype.itemsize > member.file_size:
            raise ValueError(f"{member.filename} is shorter than its header says")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def _require_numbers(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        found = "Python objects, or rows of unequal shape" if dtype.hasobject else str(dtype)
        raise InputError(f"array {name!r} must hold numbers, but holds {found}; convert it or leave it out")


def numbers(name: str, values: Any) -> NDArray[Any]:
    """Values as an array of finite numbers, of a type that both Polars and torch take."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"array {name!r} has rows of unequal shape; pad or crop them to one") from None
    _require_numbers(name, array.dtype)
    if not 1 <= array.ndim <= _MOST_AXES or not array.size:
        raise InputError(f"array {name!r} has the shape {array.shape}; it needs rows, and at most {_MOST_AXES} axes")
    if not -_LARGEST <= float(array.min()) <= float(array.max()) <= _LARGEST:
        raise InputError(
            f"array {name!r} holds NaN, infinity or a number past {_LARGEST:g}; correct or drop those rows"
        )
    if array.dtype.kind == "b" or array.dtype == np.uint8:
        return np.ascontiguousarray(array, np.uint8)
    wide = np.float64 if array.dtype.kind == "f" else np.int64
    narrow = np.float32 if array.dtype.kind == "f" else np.int32
    return np.ascontiguousarray(array, narrow if np.can_cast(array.dtype, narrow) else wide)


def same_rows(arrays: Arrays) -> int:
    """The length that the arrays share."""
    lengths = {len(array): name for name, array in arrays.items()}
    if len(lengths) != 1:
        found = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items()) or "there are no arrays"
        raise InputError(f"every array must have the same number of rows, but {found}")
    return next(iter(lengths))


def tabulate(given: Mapping[str, Any]) -> tuple[pl.DataFrame, Profile]:
    """A column for each array, whose first axis runs over the rows."""
    arrays = {name: numbers(name, values) for name, values in given.items()}
    check_size(same_rows(arrays), len(arrays))
    frame = pl.DataFrame({name: pl.Series(array) for name, array in arrays.items()})
    columns = {name: _profile(frame[name], array) for name, array in arrays.items()}
    return frame, Profile(rows=frame.height, columns=columns)


def _profile(column: pl.Series, array: NDArray[Any]) -> ColumnProfile:
    whole = array.dtype.kind != "f" or bool((array == array.round()).all())
    facts = ArrayProfile(low=array.min().item(), high=array.max().item(), whole=whole)
    distinct = column.n_unique()
    return ColumnProfile(
        name=column.name, type="number", missing=0, distinct=distinct, shape=array.shape[1:], array=facts
    )
