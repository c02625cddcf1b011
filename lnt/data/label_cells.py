"""How a cell spells several labels: `a|b`, with another separator, or as a printed list such as `['a', 'b']`."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from lnt import limits

SEPARATOR, NO_CLASS = "|", "[]"
"""lnt writes labels with these, and always reads them. `[]` is a labeled row to which no class applies."""
USUAL_SEPARATORS = (SEPARATOR, ";", ",")
_LIST = re.compile(r"""\[(.*)\]|\{(.*)\}|(?:set)?\((|['"].*)\)""", re.DOTALL)
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(\d+(?=\s+\d)|[^\s,'"][^,]*)""")
"""A quoted name, a number among others as NumPy prints them, or whatever stands before the next comma."""


def joined(names: Iterable[str]) -> str:
    return SEPARATOR.join(names) or NO_CLASS


def is_list(cell: str) -> bool:
    return bool(_LIST.fullmatch(cell))


def items_in(cell: str, separator: str = SEPARATOR) -> list[str]:
    if found := _LIST.fullmatch(cell):
        parts = ["".join(item) for item in _LIST_ITEM.findall("".join(found.groups("")))]
        # Only JSON escapes letters such as é.
        with suppress(ValueError, RecursionError):
            parts = list(map(str, json.loads(cell))) if "\\" in cell else parts
    else:
        parts = cell.replace(separator, SEPARATOR).split(SEPARATOR)
    return list(filter(None, map(str.strip, parts)))


def names_in(cell: str, separator: str = SEPARATOR) -> list[str]:
    """The class names in a cell, each once."""
    return list(dict.fromkeys(items_in(cell, separator)))


def name_counts(cells: Iterable[tuple[str, int]], separator: str) -> Counter[str] | None:
    """From cells and their counts to the rows that have each name. It is None if there are too many to be classes."""
    counts = Counter[str]()
    for cell, count in cells:
        counts.update(dict.fromkeys(names_in(cell, separator), count))
        if len(counts) > limits.CLASSES:
            return None
    return counts
