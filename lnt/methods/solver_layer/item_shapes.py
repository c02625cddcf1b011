"""Checking the shapes of items. An item is the image or vector from which one symbol is read."""

import math
from collections import defaultdict
from collections.abc import Mapping

from lnt import limits
from lnt.errors import InputError
from lnt.rules.theories.theory import Theory
from lnt.rules.theories.variables import Variable

_CHANNELS = 4

Shape = tuple[int, ...]


def channel_axis(item: Shape) -> int | None:
    """Where an image with three axes has its channels. Raises an InputError unless the item can be read."""
    if len(item) < 3:
        return None
    if len(item) > 3 or min(item[0], item[2]) > _CHANNELS:
        raise InputError(
            f"each symbol would be read from the shape {item}, which is neither a vector nor an image with up to "
            f"{_CHANNELS} channels; if it holds several symbols, declare an array such as '0..9[{item[0]}]'"
        )
    return 2 if item[2] <= _CHANNELS else 0


def reader_groups(theory: Theory, items: Mapping[str, Shape]) -> list[list[Variable]]:
    """The inputs, grouped by item shape and domain. Raises an InputError if their networks would be too large."""
    groups = defaultdict(list)
    for variable in theory.inputs:
        if variable.size > limits.INPUT_VALUES:
            raise InputError(
                f"the input {variable.name!r} has over {limits.INPUT_VALUES:,} values; split it into digits"
            )
        groups[items[variable.name], variable.low, variable.high].append(variable)
    if len(groups) > limits.READERS:
        raise InputError(
            f"the inputs have over {limits.READERS} different shapes and domains; give more of them the same"
        )
    if (numbers := sum(math.prod(item) for item, *_ in groups)) > limits.ITEM_NUMBERS:
        raise InputError(
            f"one image or vector of each kind comes to {numbers:,} numbers, past {limits.ITEM_NUMBERS:,}; shrink them"
        )
    return list(groups.values())
