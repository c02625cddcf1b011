"""The variables of a theory: booleans and bounded integers, alone or in arrays."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lnt import limits
from lnt.errors import InputError, unknown
from lnt.rules.theories.terms import Cell, Integers

_DOMAIN = re.compile(
    r"(?:(?P<bool>bool)|(?P<low>-?[0-9]{1,18})\.\.(?P<high>-?[0-9]{1,18}))"
    r"(?P<shape>(?:\[[0-9]{1,9}(?:,[0-9]{1,9})*\])*)"
)


@dataclass(frozen=True)
class Variable:
    name: str
    low: int
    high: int
    shape: tuple[int, ...] = ()
    boolean: bool = False

    @classmethod
    def declared(cls, name: str, domain: str) -> Self:
        """From a domain such as `bool`, `0..9` or `1..9[9, 9]`."""
        found = _DOMAIN.fullmatch("".join(domain.lower().split()))
        if not found:
            raise InputError(f"cannot read the domain {domain!r}; write one like 'bool', '0..9' or '1..9[9, 9]'")
        low, high = (0, 1) if found["bool"] else (int(found["low"]), int(found["high"]))
        shape = tuple(map(int, re.findall("[0-9]+", found["shape"])))
        if low >= high:
            raise InputError(f"the domain {domain!r} needs at least two values, the smallest first")
        if 0 in shape or len(shape) > limits.VARIABLE_AXES:
            raise InputError(f"an array has at most {limits.VARIABLE_AXES} axes, none of them empty; found {domain!r}")
        return cls(name, low, high, shape, boolean=bool(found["bool"]))

    @cached_property
    def size(self) -> int:
        """How many values each cell can take."""
        return self.high - self.low + 1

    @cached_property
    def cell_count(self) -> int:
        return math.prod(self.shape)

    @property
    def bits(self) -> int:
        """The length of the binary code of a value's distance from `low`."""
        return (self.size - 1).bit_length()

    @cached_property
    def cells(self) -> list[Cell]:
        """In row-major order."""
        places = (str(list(place)) if place else "" for place in np.ndindex(self.shape))
        return [Cell(self.low, self.high, self.name + place) for place in places]

    def checked(self, values: Any, rows: tuple[int, ...] = ()) -> Integers:
        """Values that a user gave, as integers. Raises an InputError unless they fit the shape and the domain."""
        try:
            array = np.asarray(values)
        except ValueError:
            raise InputError(f"{self.name!r} holds arrays of unequal length") from None
        if array.shape != (*rows, *self.shape):
            raise InputError(f"{self.name!r} must have the shape {(*rows, *self.shape)}, but has {array.shape}")
        if array.dtype.kind not in "biuf":
            raise InputError(f"{self.name!r} must hold whole numbers")
        misfits = (array < self.low) | (array > self.high)
        if array.dtype.kind == "f":
            misfits |= array != array.round()
        if np.count_nonzero(misfits):
            misfit = array[misfits][0]
            raise InputError(f"{self.name!r} holds {misfit}, which is outside its domain {self.low}..{self.high}")
        return array.astype(np.int64, copy=False)

    def to_python(self, values: Any) -> Any:
        """The values of its cells as a Python number or boolean, or as nested lists of those."""
        return np.reshape(values, self.shape).astype(bool if self.boolean else int).tolist()


def cells(variables: Iterable[Variable]) -> list[Cell]:
    return [cell for variable in variables for cell in variable.cells]


def in_order(variables: Sequence[Variable], given: Mapping[str, Any]) -> list[Any]:
    """What a user gave for each of the variables. Raises an InputError if a name is missing or unknown."""
    names = [variable.name for variable in variables]
    for name in given:
        if name not in names:
            raise InputError(unknown("variable", name, names))
    for name in names:
        if name not in given:
            raise InputError(f"nothing is given for the variable {name!r}")
    return [given[name] for name in names]
