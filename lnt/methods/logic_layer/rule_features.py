"""The comparisons in a tagger's rules, which its network reads as features. It never sees their conclusions.

`pos[t-1] == 'DT' and city[t]` gives the features `pos == 'DT'` and `city` on every word. With them the network can
learn what a rule leaves unsaid, such as what follows a noun.
"""

from collections.abc import Collection, Iterator

from lnt.rules import syntax, writing
from lnt.rules.parsing import parse
from lnt.rules.syntax import Node

_CONNECTIVES = (syntax.And, syntax.Or, syntax.Not, syntax.Implies, syntax.Iff, syntax.Quantified)


def features_of(formula: str, columns: Collection[str]) -> list[str]:
    """The tests in a formula that read these columns at one position, written as conditions on a table's row."""
    features = []
    for test in _tests(parse(formula)):
        read = [part for part in test.walk(stop_at=(syntax.Index,)) if isinstance(part, syntax.Index | syntax.Name)]
        cells = [part for part in read if isinstance(part, syntax.Index) and part.name in columns]
        if cells == read and len({cell.positions for cell in cells}) == 1:
            features.append(writing.formula(test, {id(cell): writing.name(cell.name) for cell in cells}))
    return features


def _tests(node: Node) -> Iterator[Node]:
    if isinstance(node, _CONNECTIVES) or (isinstance(node, syntax.Call) and node.function == "unconstrained"):
        for child in node.children:
            yield from _tests(child)
    else:
        yield node
