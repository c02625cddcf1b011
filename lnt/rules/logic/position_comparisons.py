"""Comparisons of positions themselves, such as `abs(i - j) <= 2`."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.logic.formulas import PositionComparison
from lnt.rules.syntax import Node

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod,
}  # fmt: skip


@lru_cache(maxsize=256)
def truth_table(comparison: PositionComparison, lengths: Sequence[int]) -> NDArray[np.bool_]:
    """Where the comparison holds, with an axis for each of its variables. Positions count from 0."""
    grids = np.indices(lengths, np.float64, sparse=True)
    with np.errstate(all="ignore"):
        return np.broadcast_to(_value(comparison.node, dict(zip(comparison.names, grids, strict=True))), lengths)


def _value(node: Node, grids: Mapping[str, NDArray[np.float64]]) -> Any:
    match node:
        case syntax.Number(value):
            return value
        case syntax.Name(name):
            return grids[name]
        case syntax.Arithmetic(sign, left, right) | syntax.Compare(sign, left, right):
            return _OPERATORS[sign](_value(left, grids) * 1.0, _value(right, grids) * 1.0)
        case syntax.In(sought, options):
            return reduce(np.logical_or, (_value(syntax.Compare("==", sought, option), grids) for option in options))
        case syntax.Call("abs", (argument,)):
            return np.abs(_value(argument, grids))
    raise InputError("compare positions with numbers and each other, by +, -, *, /, % and abs()")
