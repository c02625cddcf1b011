"""The parts of rules that read only columns. The column evaluator works them out once, before any training."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

from lnt.rules import syntax
from lnt.rules.columns import ColumnCompiler, Value
from lnt.rules.syntax import Node


@dataclass(frozen=True)
class Shifted(syntax.Name):
    """A column, read so many rows further down."""

    offset: int


class ShiftingCompiler(ColumnCompiler):
    """For a frame that holds its sequences end to end. A shift past a sequence's edge is masked with the padding."""

    def _value(self, node: Node) -> Value:
        value = super()._value(node)
        return replace(value, expression=value.expression.shift(-node.offset)) if isinstance(node, Shifted) else value


def with_shifts(node: Node, offset: Callable[[syntax.Index], int]) -> Node:
    """The node with a shifted column in place of each `column[position]`."""

    def rewritten(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(rewritten, value))
        return with_shifts(value, offset) if isinstance(value, Node) else value

    if isinstance(node, syntax.Index):
        return Shifted(node.name, offset(node))
    return replace(node, **{field.name: rewritten(getattr(node, field.name)) for field in fields(node)})
