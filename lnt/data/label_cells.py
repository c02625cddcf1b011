"""How a cell spells several labels: `a|b`, with another separator, or as a printed list such as `['a', 'b']`."""

import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from lnt import limits

SEPARATOR, NO_CLASS = "|", "[]"
"""lnt writes labels with these, and always reads them. `[]` is a labeled row to which no class applies."""
USUAL_SEPARATORS = (SEPARATOR, ";", ",")
_MOST_PARTS_OF_A_NAME = 12
"""It keeps the search for a name that holds the separator linear in the length of a cell."""
_LIST = re.compile(r"""\[(.*)\]|\{(.*)\}|(?:set)?\((|['"].*)\)""", re.DOTALL)
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(\d+(?=\s+\d)|[^\s,'"][^,]*)""")
"""A quoted name, a number among others as NumPy prints them, or whatever stands before the next comma."""


def joined(names: Iterable[str]) -> str:
    return SEPARATOR.join(names) or NO_CLASS


def is_list(cell: str) -> bool:
    return bool(_LIST.fullmatch(cell))


def items_in(cell: str, separator: str = SEPARATOR, whole: Container[str] = ()) -> list[str]:
    """A name in `whole` is not split, although it holds the separator."""
    if found := _LIST.fullmatch(cell):
        parts = ["".join(item) for item in _LIST_ITEM.findall("".join(found.groups("")))]
        # Only JSON escapes letters such as é.
        with suppress(ValueError, RecursionError):
            parts = list(map(str, json.loads(cell))) if "\\" in cell else parts
    elif whole:
        parts = [part for piece in cell.split(SEPARATOR) for part in _split_around(piece, separator, whole)]
    else:
        parts = cell.replace(separator, SEPARATOR).split(SEPARATOR)
    return list(filter(None, map(str.strip, parts)))


def _split_around(text: str, separator: str, whole: Container[str]) -> Iterator[str]:
    parts, start = text.split(separator), 0
    while start < len(parts):
        runs = [separator.join(parts[start : start + length]) for length in range(1, _MOST_PARTS_OF_A_NAME + 1)]
        name = next((run for run in reversed(runs) if run.strip() in whole), runs[0])
        yield name
        start += runs.index(name) + 1


def names_in(cell: str, separator: str = SEPARATOR, whole: Container[str] = ()) -> list[str]:
    """The class names in a cell, each once."""
    return list(dict.fromkeys(items_in(cell, separator, whole)))


def name_counts(cells: Iterable[tuple[str, int]], separator: str, whole: Container[str] = ()) -> Counter[str] | None:
    """From cells and their counts to the rows that have each name. It is None if there are too many to be classes."""
    counts = Counter[str]()
    for cell, count in cells:
        counts.update(dict.fromkeys(names_in(cell, separator, whole), count))
        if len(counts) > limits.CLASSES:
            return None
    return counts
