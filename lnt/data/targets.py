"""Reading scikit-learn's `y`, in which -1 or a missing value marks an unlabeled row."""

from collections.abc import Iterable, Sequence
from typing import Any
from warnings import warn

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from lnt.data.columns.cells import to_text
from lnt.data.label_matrix import (
    UNLABELED_MARKS,
    LabelMatrix,
    has_several_in_a_row,
    plain,
    read_indicators,
    read_label_matrix,
)
from lnt.data.label_sets import ask_about_several_labels
from lnt.data.loading import table_from_frame
from lnt.errors import InputError
from lnt.spec.data import TableData


def as_targets(y: Any, reader: object) -> NDArray[Any]:
    """`y` as an array of one dimension that keeps the kind of each value. An error names the class of `reader`."""
    if y is None:
        raise InputError(f"{type(reader).__name__} requires y to be passed, but the target y is None")
    y = plain(y)
    # Left to choose a type, NumPy would turn NaN beside strings into "nan", and True beside NaN into 1.0.
    return column_or_1d(np.array(y, object) if isinstance(y, list | tuple) else y, warn=True)


def as_label_matrix(y: Any, multi_label: bool | None, classes: Sequence[Any] | None) -> LabelMatrix | None:
    """It is None for one label a row. Only a column for each class means several labels without `multi_label`."""
    if y is None:
        return None
    if multi_label:
        return read_label_matrix(y, classes)
    if multi_label is None and (matrix := read_indicators(y, classes)):
        return matrix
    if has_several_in_a_row(y):
        raise InputError("y has several values in a row; if a row can have several labels, set multi_label=True")
    return None


def refuse_several_labels(names: Sequence[str], classes: Iterable[Any] | None) -> None:
    """Raise an InputError if a class in `y` looks like several, and the user did not declare it."""
    declared = [] if classes is None else [str(to_text(each)) for each in classes]
    profile = table_from_frame({"y": names}).profile
    try:
        ask_about_several_labels(TableData(dataset="y", label="y", classes=declared), profile)
    except InputError as error:
        seen = str(error).partition(" several labels")[0].replace("the label column 'y'", "y")
        advice = "If a row can have several, set multi_label=True; if each value is one class, set it to False"
        raise InputError(f"{seen} several labels. {advice}") from None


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
    marks = {None, *UNLABELED_MARKS.difference(classes)}
    return _checked(np.array([to_text(target) not in marks for target in targets], bool), required)


def labeled_rows(matrix: LabelMatrix, required: bool = True) -> NDArray[np.bool_]:
    return _checked(matrix.labeled, required)


def _checked(labeled: NDArray[np.bool_], required: bool) -> NDArray[np.bool_]:
    if required and not labeled.any():
        raise InputError("y has no labeled row; label some rows of each class")
    return labeled
