"""The syntax tree of a formula."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Node:
    @property
    def children(self) -> Iterator["Node"]:
        for value in vars(self).values():
            yield from (part for part in (value if isinstance(value, tuple) else [value]) if isinstance(part, Node))

    def walk(self, stop_at: tuple[type["Node"], ...] = ()) -> Iterator["Node"]:
        """This node and its descendants, in the order of the text, without entering nodes of the types `stop_at`."""
        pending = [self]
        while pending:
            yield (part := pending.pop())
            if not isinstance(part, stop_at):
                pending += reversed(list(part.children))


@dataclass(frozen=True)
class Number(Node):
    value: float
    spelling: str


@dataclass(frozen=True)
class Text(Node):
    value: str


@dataclass(frozen=True)
class Boolean(Node):
    value: bool


@dataclass(frozen=True)
class Name(Node):
    name: str


@dataclass(frozen=True)
class Index(Node):
    name: str
    positions: tuple[Node, ...]


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Arithmetic(Node):
    operator: str
    left: Node
    right: Node


@dataclass(frozen=True)
class Compare(Node):
    operator: str
    left: Node
    right: Node


@dataclass(frozen=True)
class In(Node):
    value: Node
    options: tuple[Node, ...]
    """Only numbers and strings. The parser turns any other list into comparisons joined by `or`."""


@dataclass(frozen=True)
class Not(Node):
    operand: Node


@dataclass(frozen=True)
class And(Node):
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Or(Node):
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Implies(Node):
    premise: Node
    conclusion: Node


@dataclass(frozen=True)
class Iff(Node):
    left: Node
    right: Node


@dataclass(frozen=True)
class Quantified(Node):
    quantifier: Literal["forall", "exists"]
    variable: str
    bounds: tuple[Node, Node] | None
    """Both ends are included. Without them, the variable runs over every position."""
    body: Node
