"""Reading scikit-learn's `y`, in which -1 or a missing value marks an unlabeled row."""

from collections.abc import Iterable
from typing import Any
from warnings import warn

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from lnt.data.columns.cells import to_text
from lnt.errors import InputError

_UNLABELED = {"-1", "nan"}
"""As text, since NumPy turns both into strings in an array that also holds class names."""


def as_targets(y: Any, reader: object) -> NDArray[Any]:
    """`y` as an array of one dimension that keeps the kind of each value. An error names the class of `reader`."""
    if y is None:
        raise InputError(f"{type(reader).__name__} requires y to be passed, but the target y is None")
    if isinstance(y, pl.DataFrame):
        y = y.rows()
    elif hasattr(y, "columns"):
        y = y.to_numpy(object)
    elif isinstance(y, pl.Series):
        y = y.to_list()
    elif np.ma.isMaskedArray(y) or (hasattr(y, "isna") and not isinstance(y.dtype, np.dtype)):
        y = y.tolist()
    # Left to choose a type, NumPy would turn NaN beside strings into "nan", and True beside NaN into 1.0.
    return column_or_1d(np.array(y, object) if isinstance(y, list | tuple) else y, warn=True)


def marks_that_are_classes(targets: NDArray[Any], classes: Iterable[Any] | None) -> set[str | None]:
    """The values that would mark an unlabeled row, but here name a class. The user declared `classes`."""
    declared = set() if classes is None else set(map(to_text, classes))
    present = set(map(to_text, targets)) - {None}
    if "nan" in present - declared:
        warn("the text 'nan' in y marks an unlabeled row; if it is a class, list it in `classes`", stacklevel=3)
    if classes is None and present == {"-1", "1"}:
        warn("y holds only -1 and 1, so -1 is taken for a class; list the classes in `classes`", stacklevel=3)
        return present
    return declared


def is_labeled(targets: NDArray[Any], classes: Iterable[str | None], required: bool = True) -> NDArray[np.bool_]:
    """Which rows have a label. A mark that is among the names of `classes` is a label."""
    marks = {None, *_UNLABELED.difference(classes)}
    labeled = np.array([to_text(target) not in marks for target in targets], bool)
    if required and not labeled.any():
        raise InputError("y has no labeled row; label some rows of each class")
    return labeled
