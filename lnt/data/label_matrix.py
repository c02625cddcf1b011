"""Reading several labels a row from Python's values: a matrix or a frame of 0 and 1, lists of classes, or `a|b`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, Self
from warnings import warn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.classes import Classes
from lnt.data.columns.cells import to_text
from lnt.data.label_cells import joined, names_in
from lnt.data.label_sets import label_sets_of
from lnt.data.loading import table_from_frame
from lnt.errors import InputError
from lnt.spec.data import TableData

UNLABELED_MARKS = {"-1", "nan"}
"""As text, since NumPy turns both into strings in an array that also holds class names."""
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_INDICATORS = {"1": 1, "true": 1, "0": 0, "false": 0, None: -1} | dict.fromkeys(UNLABELED_MARKS, -1)


@dataclass(frozen=True)
class LabelMatrix:
    classes: list[Any]
    """As the values that the user gave."""
    values: NDArray[np.int64]
    """Shape (rows, classes). It is 1 where a class applies and 0 where it does not, and -1 in an unlabeled row."""
    has_columns: bool = False
    """Whether the user gave a column for each class, and so fixed the classes and their order."""

    @property
    def labeled(self) -> NDArray[np.bool_]:
        return np.asarray((self.values >= 0).all(axis=1))

    def cells(self) -> list[str | None]:
        """Each row's labels as a table spells them."""
        names = [str(to_text(each)) for each in self.classes]
        if odd := [name for name in names if names_in(name) != [name]]:
            raise InputError(f"the class {odd[0]!r} would read as a list of classes; give it a plainer name")
        return [None if -1 in row else joined(compress(names, row)) for row in self.values.tolist()]

    def of_classes(self, classes: Sequence[Any]) -> Self:
        """With a column for each of these classes, in their order. Any other class is left out."""
        names = [str(to_text(each)) for each in classes]
        own, wanted = Classes(str(to_text(each)) for each in self.classes), Classes(names)
        if self.has_columns and (lacking := [name for name in names if name not in own]):
            raise InputError(f"the labels have no column for the class {lacking[0]!r}; give one for each class")
        values = np.zeros((len(self.values), len(names)), np.int64)
        for name, column in zip(map(str, map(to_text, self.classes)), self.values.T, strict=True):
            if name in wanted:
                values[:, wanted.index(name)] |= column
        values[~self.labeled] = -1
        return type(self)(list(classes), values, self.has_columns)


def plain(y: Any) -> Any:
    """A frame, or a column that can hold missing values, as a list or an array of Python's values."""
    if isinstance(y, pl.DataFrame):
        return y.rows()
    if hasattr(y, "columns"):
        return y.to_numpy(object)
    if isinstance(y, pl.Series):
        return y.to_list()
    if np.ma.isMaskedArray(y) or (hasattr(y, "isna") and not isinstance(y.dtype, np.dtype)):
        return y.tolist()
    return y


def has_several_in_a_row(y: Any) -> bool:
    """Whether `y` has several columns, or lists that are not all of one item. Text does not count."""
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) == 2:
        return bool(shape[1] > 1)
    rows = plain(y)
    is_iterable = isinstance(rows, list | tuple) or len(shape) == 1
    return is_iterable and any(isinstance(row, _LISTS) and len(row) != 1 for row in rows)


def read_indicators(y: Any, classes: Sequence[Any] | None = None) -> LabelMatrix | None:
    """It is None unless `y` has a column for each class. `classes` names the columns of an array."""
    if not has_several_in_a_row(y):
        return None
    rows, is_table = list(y.toarray() if hasattr(y, "toarray") else plain(y)), len(getattr(y, "shape", ())) == 2
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows if not _is_mark(row)}
    if len(widths) != 1 or (width := widths.pop()) < 2:
        return None
    cells = [[None] * width if _is_mark(row) else row.tolist() if hasattr(row, "tolist") else row for row in rows]
    texts = {cell: to_text(cell) for cell in set(chain.from_iterable(cells))}
    codes = {cell: _INDICATORS.get(text and text.lower()) for cell, text in texts.items()}
    if strays := sorted(str(cell) for cell, code in codes.items() if code is None):
        if not is_table:
            return None
        raise InputError(f"the labels have several columns, and hold {strays[0]!r}; write 1 or 0 for each class")
    values = np.array([[codes[cell] for cell in row] for row in cells], np.int64)
    if (is_partial := (values < 0).any(axis=1) & (values >= 0).any(axis=1)).any():
        raise InputError(
            f"row {is_partial.argmax()} of the labels, counted from 0, has -1 or a missing value for only some "
            "classes; write 0 where a class does not apply, or -1 for all classes to leave the row unlabeled"
        )
    names = list(getattr(y, "columns", range(width) if classes is None else classes))
    if len(names) != width:
        raise InputError(f"the labels have {width} columns for {len(names)} classes; give one for each class")
    return LabelMatrix(names, values, has_columns=True)


def read_label_matrix(y: Any, classes: Sequence[Any] | None = None) -> LabelMatrix:
    """From any of the forms. `classes` are those that are known beforehand."""
    if matrix := read_indicators(y, classes):
        return matrix
    rows = list(plain(y))
    if hasattr(y, "columns"):
        rows = [cell for (cell,) in rows]
    split = _split([row for row in dict.fromkeys(filter(_is_text, rows)) if not _is_mark(row)], classes)
    lists = [
        [] if _is_mark(row) else split[row] if _is_text(row) else list(row) if isinstance(row, _LISTS) else [row]
        for row in rows
    ]
    found = {to_text(item): item for item in chain.from_iterable(lists)}
    if None in found or not found:
        problem = "a list of labels holds a missing value" if found else "no row has a class"
        raise InputError(f"{problem}; give each row a list of its classes, or None to leave it unlabeled")
    values, codes = np.zeros((len(rows), len(found)), np.int64), {name: code for code, name in enumerate(found)}
    for row, items, given in zip(values, lists, rows, strict=True):
        row[[codes[to_text(item)] for item in items]] = 1
        row -= _is_mark(given)
    return LabelMatrix(list(found.values()), values)


def _is_text(row: Any) -> bool:
    return isinstance(row, str)


def _is_mark(row: Any) -> bool:
    return not isinstance(row, _LISTS) and to_text(row) in {None, *UNLABELED_MARKS}


def _split(cells: list[str], classes: Sequence[Any] | None) -> dict[str, list[str]]:
    """The classes in each text, as a table's label column would be read."""
    if not cells:
        return {}
    declared = None if classes is None else [str(to_text(each)) for each in classes]
    table, warnings = table_from_frame({"y": cells, "row": range(len(cells))}), list[str]()
    data = TableData(dataset="y", label="y", multi_label=True, classes=declared)
    reader = label_sets_of(data, {"dataset": table.profile}, warnings)
    assert reader is not None
    reader.counts(table.profile)
    for warning in warnings:
        warn(warning, stacklevel=2)
    return {cell: names_in(read or cell) for cell, read in zip(cells, reader.read(table), strict=True)}
