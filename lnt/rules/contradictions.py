"""Refusing comparisons that can never hold together, or that always hold, such as `5 < x < 3`.

It only looks at comparisons of one value with constants that are joined directly by `and` or `or`. So it misses some
contradictions, but everything that it refuses is one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from textwrap import shorten
from typing import Any

from lnt.errors import InputError
from lnt.rules import syntax, writing
from lnt.rules.syntax import Node

_NEGATED = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_RANGES = {
    "month": (1, 12), "weekday": (1, 7), "hour": (0, 23), "words": (0, inf), "length": (0, inf), "abs": (0, inf),
}  # fmt: skip


@dataclass(frozen=True)
class _Constraint:
    """`subject sign value`. The sign `==` allows any of the values, and `!=` excludes them all."""

    subject: Node
    sign: str
    constants: tuple[Node, ...]

    @property
    def values(self) -> list[Any]:
        return [_typed(constant)[1] for constant in self.constants]


def check_satisfiable(node: Node) -> None:
    """Raise an InputError if this node's own comparisons never hold, or always hold."""
    if isinstance(node, syntax.Compare | syntax.In):
        for constraint in _constraints(node, negated=False):
            _check_possible_values(constraint)
    if not isinstance(node, syntax.And | syntax.Or):
        return
    # An `or` always holds exactly when the negations of its operands can never hold together.
    always = isinstance(node, syntax.Or)
    groups: dict[tuple[Node, str], list[_Constraint]] = defaultdict(list)
    for constraint in _constraints(node, negated=always):
        kinds = {_typed(constant)[0] for constant in constraint.constants}
        if len(kinds) == 1 and (constraint.sign in ("==", "!=") or kinds <= {"number", "date"}):
            groups[constraint.subject, kinds.pop()].append(constraint)
    for group in groups.values():
        if not _satisfiable(group):
            outcome = "holds for every value" if always else "can never hold"
            raise InputError(f"{shorten(writing.formula(node), 200)} {outcome}; {_advice(group, always)}")


def _constraints(node: Node, negated: bool) -> Iterator[_Constraint]:
    """Constraints that all hold wherever the node, or its negation, does."""
    constant = syntax.Number | syntax.Text | syntax.Boolean
    match node:
        case syntax.Not(operand):
            yield from _constraints(operand, not negated)
        case syntax.And(operands) | syntax.Or(operands) if isinstance(node, syntax.Or) == negated:
            for operand in operands:
                yield from _constraints(operand, negated)
        case syntax.In(subject, options):
            yield _Constraint(subject, "!=" if negated else "==", options)
        case syntax.Compare(sign, subject, value) if isinstance(value, constant):
            yield _Constraint(subject, _NEGATED[sign] if negated else sign, (value,))
        case syntax.Compare(sign, value, subject) if isinstance(value, constant):
            yield from _constraints(syntax.Compare(_MIRRORED[sign], subject, value), negated)
        case _:
            yield _Constraint(node, "==", (syntax.Boolean(not negated),))


def _typed(constant: Node) -> tuple[str, Any]:
    """The constant's kind and value. Only constants of one kind are compared, since `5` may equal `'5'`."""
    assert isinstance(constant, syntax.Number | syntax.Text | syntax.Boolean)
    if not isinstance(constant, syntax.Text):
        return "number" if isinstance(constant, syntax.Number) else "truth", constant.value
    with suppress(ValueError):
        if constant.value[4:5] == "-":
            moment = datetime.fromisoformat(constant.value)
            return "date", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return "text", constant.value.strip()


def _satisfiable(group: Sequence[_Constraint]) -> bool:
    low = max((each.values[0] for each in group if each.sign in (">", ">=")), default=None)
    high = min((each.values[0] for each in group if each.sign in ("<", "<=")), default=None)
    excluded = {value for each in group if each.sign in ("!=", "<", ">") for value in each.values}
    if listed := [set(each.values) for each in group if each.sign == "=="]:
        allowed = set.intersection(*listed) - excluded
        return any((low is None or value >= low) and (high is None or value <= high) for value in allowed)
    return low is None or high is None or low < high or (low == high and low not in excluded)


def _advice(group: Sequence[_Constraint], always: bool) -> str:
    subject, constants = group[0].subject, [constant for each in group for constant in each.constants]
    if isinstance(constants[0], syntax.Boolean):
        return f"it asks for both {writing.formula(subject)} and its opposite, so remove one"
    if all(each.sign == "==" for each in group):
        return f"did you mean {writing.membership(subject, constants, negated=always)}?"
    if always:
        return (
            f"did you mean 'and'? To find the cells that are not empty, write not missing({writing.formula(subject)})"
        )
    if len(group) == 2 and not any(each.sign in ("==", "!=") for each in group):
        low, high = map(writing.formula, sorted(constants, key=lambda constant: _typed(constant)[1]))
        name = writing.formula(subject)
        if low != high:
            less = "<=" if all("=" in each.sign for each in group) else "<"
            return f"did you mean {low} {less} {name} {less} {high}, or else {name} < {low} or {name} > {high}?"
    return f"no value of {writing.formula(subject)} meets all of it; did you mean 'or'?"


def _check_possible_values(constraint: _Constraint) -> None:
    """Refuse a comparison with a value that the function on its other side never returns."""
    if not isinstance(call := constraint.subject, syntax.Call):
        return
    for constant in constraint.constants:
        if call.function == "lower" and isinstance(constant, syntax.Text) and constant.value != constant.value.lower():
            raise InputError(
                f"{writing.formula(call)} has no capitals, so it is never {writing.formula(constant)}; "
                f"did you mean {writing.text(constant.value.lower())}?"
            )
        if call.function in _RANGES and isinstance(constant, syntax.Number):
            low, high = _RANGES[call.function]
            ends = ((">=", low), ("<=", high))
            bounds = [_Constraint(call, sign, (syntax.Number(end, str(end)),)) for sign, end in ends]
            if not _satisfiable([_Constraint(call, constraint.sign, (constant,)), *bounds]):
                extent = f"from {low} to {high}" if high < inf else f"{low} or more"
                raise InputError(
                    f"{writing.formula(call)} {constraint.sign} {constant.spelling} can never hold, "
                    f"since {call.function}() is {extent}" + " (Monday is 1)" * (call.function == "weekday")
                )
