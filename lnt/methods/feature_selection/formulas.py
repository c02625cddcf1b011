"""Rewriting a rule's formula about selected columns as clauses, bounds on counts, and trends.

A formula is split at each outermost `and`. The teacher penalises each part separately, so satisfying half of a rule is
better than satisfying none of it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, pairwise

from lnt.data.schema import Schema
from lnt.errors import InputError, located, unknown
from lnt.rules import syntax
from lnt.rules.syntax import Node

TOTAL = syntax.Name("total")
"""The variable for the number of selected columns."""

_SELECTED = syntax.Name("selected")
_TRENDS = {"increasing": 1, "decreasing": -1}
_FUNCTIONS = ["selected", "prefer", "avoid", "together", "redundant", "count", "sum", "min", "max", "abs", *_TRENDS]
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}


def is_selected(column: int) -> syntax.Name:
    """The variable for whether the column at this position is selected."""
    return syntax.Name(str(column))


def number(value: int) -> syntax.Number:
    return syntax.Number(float(value), str(value))


@dataclass(frozen=True)
class Bound:
    """An upper or lower limit on a count. The penalty grows with the amount by which it is violated."""

    count: Node
    limit: int
    upper: bool


@dataclass(frozen=True)
class Trend:
    """As a column rises, the probability of a class should move in a `direction`, 1 or -1."""

    column: int
    target: int
    direction: int


class FormulaRewriter:
    """Rewrites formulas in terms of `is_selected` and TOTAL, and records the columns that they name."""

    def __init__(self, schema: Schema, groups: Mapping[str, Sequence[str]]) -> None:
        self._schema = schema
        self._positions = {name: position for position, name in enumerate(schema.features)}
        self.groups: dict[str, list[int]] = {}
        for name, members in groups.items():
            with located("groups", name, subject=f"group {name!r}"):
                if not members:
                    raise InputError("it is empty; list its columns, or remove it")
                if name in schema.types:
                    raise InputError("a column has the same name; give the group another")
                self.groups[name] = [self._position(member) for member in dict.fromkeys(members)]
        self.named: set[int] = set()
        self.largest_total = 0
        """All totals from this one upwards satisfy the same formulas, so counting can stop here."""

    def parts(self, node: Node) -> Iterator[Node | Bound | Trend]:
        if isinstance(node, syntax.Call) and node.function in _TRENDS:
            yield self._trend(node)
        elif isinstance(node, syntax.And):
            for operand in node.operands:
                yield from self.parts(operand)
        else:
            rewritten = self._rewrite(node)
            for part in rewritten.operands if isinstance(rewritten, syntax.And) else [rewritten]:
                if bounds := _bounds(part):
                    yield from bounds
                else:
                    yield part

    def _rewrite(self, node: Node) -> Node:
        match node:
            case syntax.Compare(sign, syntax.Number() as limit, syntax.Call() as call):
                return self._rewrite(syntax.Compare(_MIRRORED.get(sign, sign), call, limit))
            case syntax.Compare(sign, syntax.Call("count" | "sum", (only,)), syntax.Number() as limit) if (
                only == _SELECTED
            ):
                self.largest_total = max(self.largest_total, int(limit.value) + 1)
                return syntax.Compare(sign, TOTAL, limit)
            case syntax.Call(function, arguments):
                return self._call(function, arguments)
            case syntax.Name(name) | syntax.Index(name) if name == _SELECTED.name:
                raise InputError("write selected(column), or count(selected) for the number of selected columns")
            case syntax.Name(name) | syntax.Index(name):
                raise InputError(f"write selected({name}); a condition on a row's values belongs in 'when'")
            case syntax.Text() | syntax.Quantified():
                raise InputError("name columns in selected(...), and put conditions on a row's values in 'when'")
        changes = {field.name: self._rewrite_field(getattr(node, field.name)) for field in fields(node)}
        return replace(node, **changes)

    def _rewrite_field(self, value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(self._rewrite, value))
        return self._rewrite(value) if isinstance(value, Node) else value

    def _call(self, function: str, arguments: Sequence[Node]) -> Node:
        match function:
            case "count" | "sum" if arguments == (_SELECTED,):
                self.largest_total = len(self._positions)
                return TOTAL
            case "count" | "sum":
                return syntax.Call(function, tuple(chain.from_iterable(map(self._count_terms, arguments))))
            case "min" | "max" | "abs":
                return syntax.Call(function, tuple(map(self._rewrite, arguments)))
            case "selected" | "prefer":
                return syntax.And(self._columns(arguments))
            case "avoid":
                return syntax.And(tuple(map(syntax.Not, self._columns(arguments))))
            case "together" | "redundant" if len(self._columns(arguments)) < 2:
                raise InputError(f"{function}() needs at least two columns")
            case "together":
                return syntax.And(tuple(syntax.Iff(*pair) for pair in pairwise(self._columns(arguments))))
            case "redundant":
                return syntax.Compare("<=", syntax.Call("count", self._columns(arguments)), number(1))
        if function in _TRENDS:
            raise InputError(f"{function}() constrains the predictor, so only 'and' can join it to a formula")
        raise InputError(unknown("function", function, _FUNCTIONS))

    def _count_terms(self, node: Node) -> Sequence[Node]:
        """In a count, `selected(a, b)` stands for each of its columns."""
        if isinstance(node, syntax.Call) and node.function == "selected":
            return self._columns(node.arguments)
        return [self._rewrite(node)]

    def _columns(self, arguments: Sequence[Node]) -> tuple[Node, ...]:
        names = map(_name, arguments)
        positions = [position for name in names for position in self.groups.get(name) or [self._position(name)]]
        self.named.update(positions)
        return tuple(map(is_selected, dict.fromkeys(positions)))

    def _position(self, name: str) -> int:
        if name in self._positions:
            return self._positions[name]
        if name in self._schema.types or name == self._schema.label:
            raise InputError(f"the column {name!r} is not a feature, so it cannot be selected")
        raise InputError(unknown("column", name, [*self._positions, *self.groups]))

    def _trend(self, call: syntax.Call) -> Trend:
        name, classes = _name(call.arguments[0]), self._schema.classes
        column = self._position(name)
        if self._schema.types[name] not in ("number", "date"):
            raise InputError(f"{call.function}() needs a number or a date, but {name!r} is {self._schema.types[name]}")
        match call.arguments[1:]:
            case () if len(classes) == 2:
                target = 1
            case (syntax.Text(class_name) | syntax.Number(_, class_name),):
                target = classes.index(class_name)
            case _:
                raise InputError(f"give one column and one class, as in {call.function}({name}, {classes.names[-1]!r})")
        return Trend(column, target, _TRENDS[call.function])


def _name(node: Node) -> str:
    match node:
        case syntax.Name(name) | syntax.Text(name):
            return name
    raise InputError("expected the name of a column or a group; put an unusual one in `backticks`")


def _bounds(node: Node) -> list[Bound]:
    match node:
        case syntax.Compare(sign, count, syntax.Number(value)) if sign in _MIRRORED and value.is_integer():
            if count == TOTAL or (isinstance(count, syntax.Call) and count.function == "count"):
                limit = int(value) + (sign == ">") - (sign == "<")
                return [
                    Bound(count, limit, upper) for upper, way in ((True, "<"), (False, ">")) if sign[0] in (way, "=")
                ]
    return []
