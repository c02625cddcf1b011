"""Writing names, strings and syntax trees as the text of a formula."""

import re
from collections.abc import Iterable, Mapping

from lnt.rules import syntax
from lnt.rules.syntax import Node

_KEYWORDS = {"and", "or", "not", "in", "forall", "exists", "true", "false"}
_CONNECTIVES: dict[type[Node], str] = {
    syntax.And: " and ",
    syntax.Or: " or ",
    syntax.Implies: " -> ",
    syntax.Iff: " <-> ",
}


def name(column: str) -> str:
    bare = re.fullmatch(r"[^\W\d]\w*", column) and column.lower() not in _KEYWORDS
    return column if bare else f"`{column.replace('`', '``')}`"


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def formula(node: Node, replacing: Mapping[int, str] = {}) -> str:
    """The node as text, for a message. `replacing` gives other text for some of its parts, by their `id`."""
    if id(node) in replacing:
        return replacing[id(node)]
    parts = [
        f"({formula(child, replacing)})" if _needs_brackets(child, node) else formula(child, replacing)
        for child in node.children
    ]
    match node:
        case syntax.Number(_, spelling):
            return spelling
        case syntax.Text(value):
            return text(value)
        case syntax.Boolean(truth):
            return str(truth).lower()
        case syntax.Index(array):
            return f"{name(array)}[{', '.join(parts)}]"
        case syntax.Name(column):
            return name(column)
        case syntax.Call(function):
            return f"{function}({', '.join(parts)})"
        case syntax.Arithmetic(operator) | syntax.Compare(operator):
            return f" {operator} ".join(parts)
        case syntax.In():
            return f"{parts[0]} in ({', '.join(parts[1:])})"
        case syntax.Not():
            return f"not {parts[0]}"
        case syntax.Quantified(quantifier, variable, bounds):
            return f"{quantifier} {name(variable)}{f' in {parts[0]}..{parts[1]}' if bounds else ''}: {parts[-1]}"
    return _CONNECTIVES[type(node)].join(parts)


def membership(subject: Node, values: Iterable[Node], negated: bool) -> str:
    """Such as `plan in ('Free', 'Pro')`."""
    return f"{formula(subject)} {'not in' if negated else 'in'} ({', '.join(map(formula, values))})"


def _needs_brackets(child: Node, parent: Node) -> bool:
    if isinstance(parent, syntax.Call | syntax.Index):
        return False
    if isinstance(child, syntax.Arithmetic):
        return isinstance(parent, syntax.Arithmetic)
    if isinstance(child, syntax.Compare | syntax.In | syntax.Not):
        return isinstance(parent, syntax.Arithmetic | syntax.Compare | syntax.In)
    return isinstance(child, (*_CONNECTIVES, syntax.Quantified))
