"""Resolving the positions in one rule, such as `t + 1` or `-1`, and the range of each position variable."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.logic.formulas import Formula, Position, Variable, in_bounds, negation
from lnt.rules.logic.vocabulary import Vocabulary
from lnt.rules.syntax import Node

_LARGEST_OFFSET = 1_000_000


def offset_of(node: Node) -> tuple[str | None, int]:
    """Split a position into its variable, or None, and a whole offset: `t + 1` gives ("t", 1)."""
    match node:
        case syntax.Name(name):
            return name, 0
        case syntax.Number(value) if value.is_integer() and abs(value) <= _LARGEST_OFFSET:
            return None, int(value)
        case syntax.Arithmetic("+" | "-" as sign, left, right):
            (first, start), (second, step) = offset_of(left), offset_of(right)
            if not second or (sign == "+" and not first):
                return first or second, start + step if sign == "+" else start - step
    raise InputError("write a position as a variable, a whole number or both, as in [t], [0] or [t+1]")


class Positions:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._numbers = count()
        self.bound: dict[str, Variable] = {}
        self._offsets: dict[Variable, set[int]] = {}
        self._ends: dict[tuple[str, int, bool], Variable] = {}

    @contextmanager
    def binding(self, node: syntax.Quantified) -> Iterator[Variable]:
        name = node.variable
        if name in self.bound or name in self._vocabulary:
            raise InputError(f"{name!r} is already in use; give the quantifier another name")
        axes = {
            axis: part.name
            for part in node.body.walk()
            if isinstance(part, syntax.Index)
            for axis, position in zip(self._axes(part), part.positions, strict=True)
            if offset_of(position)[0] == name
        }
        if not axes:
            raise InputError(f"{name!r} is not a position in anything; use it, as in label[{name}], or remove it")
        if len(axes) > 1:
            found = " and ".join(f"the axis {axis!r} of {owner!r}" for axis, owner in axes.items())
            raise InputError(f"{name!r} runs along both {found}; give each axis its own variable")
        self.bound[name] = self._fresh(*axes)
        yield self.bound[name]
        del self.bound[name]

    def of(self, node: syntax.Name | syntax.Index) -> tuple[Position, ...]:
        given = node.positions if isinstance(node, syntax.Index) else ()
        positions = []
        for slot, (axis, (name, offset)) in enumerate(zip(self._axes(node), map(offset_of, given), strict=True)):
            if name is None:
                # A constant index, such as [0] or [-1], is an offset from a variable that `ends` fixes at the first or
                # last position.
                end = axis, slot, offset < 0
                self._ends[end] = self._ends.get(end) or self._fresh(axis)
                positions.append(Position(self._ends[end], offset + (offset < 0)))
            elif name in self.bound:
                positions.append(Position(self.bound[name], offset))
            else:
                raise InputError(f"no quantifier introduces {name!r}; start the formula with 'forall {name}:'")
            self._offsets[positions[-1].variable].add(positions[-1].offset)
        if len({position.variable for position in positions}) < len(positions):
            raise InputError(f"{node.name!r} has one variable on two axes; use two, and add a condition like 'i == j'")
        return tuple(positions)

    def domain(self, variable: Variable) -> list[Formula]:
        """The conditions that restrict a variable to positions at which all its offsets are in bounds."""
        return [in_bounds(Position(variable, offset)) for offset in sorted(self._offsets[variable])]

    def ends(self) -> list[Formula]:
        """The conditions that fix the variables behind constant indices at the first or the last position."""
        return [
            guard
            for (_, _, last), variable in self._ends.items()
            for guard in (*self.domain(variable), negation(in_bounds(Position(variable, 1 if last else -1))))
        ]

    def _fresh(self, axis: str) -> Variable:
        variable = Variable(axis, next(self._numbers))
        self._offsets[variable] = {0}
        return variable

    def _axes(self, node: syntax.Name | syntax.Index) -> tuple[str, ...]:
        axes = self._vocabulary.axes(node.name)
        given = len(node.positions) if isinstance(node, syntax.Index) else 0
        if given and not axes:
            raise InputError(f"{node.name!r} has one value for each row, and no positions; remove the brackets")
        if given != len(axes):
            example = f"{node.name}[{'t' if len(axes) == 1 else ', '.join('ijklmn'[: len(axes)])}]"
            raise InputError(f"give {node.name!r} a position on each of its axes ({', '.join(axes)}), as in {example}")
        return axes
