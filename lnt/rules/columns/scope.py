"""Looking up the columns that a formula names, with errors and warnings for names and values that do not fit."""

from collections.abc import Sequence
from decimal import Decimal

import polars as pl

from lnt.data.columns.units import signs_of
from lnt.data.schema import Schema
from lnt.errors import InputError, nearest, unknown
from lnt.rules import syntax
from lnt.rules.columns.operations import LITERALS, Type, Value, in_words, literal
from lnt.rules.syntax import Node
from lnt.spec.data import spelled_as_in

_MOST_HINTS = 100


class ColumnScope:
    """Looks names up in a schema, and records the columns that are read and any warnings."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.columns: list[str] = []
        self.warnings: list[str] = []
        self._unseen_categories = 0

    def _resolve(self, name: str) -> str:
        return spelled_as_in(self.schema.types, name)

    def column(self, name: str) -> Value:
        name = self._resolve(name)
        if self.schema.is_label(name):
            raise InputError(f"it reads the label column {name!r}, which new rows lack; name the class in 'then'")
        if name not in self.schema.types:
            if any(name in (self.schema.categories(other) or ()) for other in self.schema.types):
                raise InputError(f"no column {name!r}; put text in quotes, as in {name!r}")
            raise InputError(unknown("column", name, self.schema.types))
        if name not in self.columns:
            self.schema.require([name])
            self.columns.append(name)
        if self.schema.leaks_label(name):
            self.warnings.append(f"column {name!r} seems to give the label away, which flatters the rule.")
        type = self.schema.types[name]
        return Value(pl.col(name), "text" if type == "category" else type)

    def _holds_serial_dates(self, node: Node) -> bool:
        """Whether the node is a numeric column whose values could all be dates as a spreadsheet numbers them."""
        if not isinstance(node, syntax.Name) or not self.schema.profiles:
            return False
        name = self._resolve(node.name)
        return self.schema.types.get(name) == "number" and not self.schema.misfit(name, "date")

    def _check_categories(self, column: Node, options: Sequence[Node]) -> None:
        if not isinstance(column, syntax.Name) or self.schema.types.get(self._resolve(column.name)) != "category":
            return
        seen = self.schema.categories(self._resolve(column.name))
        named = (str(literal(option, "text")) for option in options if isinstance(option, LITERALS))
        for value in (value for value in named if seen and value not in seen):
            # Finding the most similar category is slow, and a list may name thousands, so only the first get a hint.
            self._unseen_categories += 1
            hint = f"; did you mean {nearest(value, seen or [])!r}?" if self._unseen_categories <= _MOST_HINTS else "."
            self.warnings.append(f"column {column.name!r} never holds {value!r}{hint}")

    def _check_percentage(self, column: Node, number: Node) -> None:
        """`discount > 30` is a slip where the column holds 30% as 0.3."""
        if not isinstance(column, syntax.Name) or not isinstance(number, syntax.Number):
            return
        name = self._resolve(column.name)
        largest = self.schema.largest(name) if self.schema.types.get(name) == "number" else None
        if largest is None or abs(number.value) <= max(largest, 1):
            return
        advice = f"did you mean {Decimal(repr(number.value)).scaleb(-2).normalize():f}?"
        if signs_of(self.schema.notation).get(name) == "%":
            raise InputError(
                f"column {name!r} holds percentages, so {number.spelling} means {number.value:.0%}; {advice}"
            )
        if 0 < largest <= 1 and abs(number.value) <= 100:
            self.warnings.append(f"column {name!r} never reaches {number.spelling}. If it holds shares, {advice}")

    def _describe(self, node: Node, type: Type, wanted: Type) -> str:
        if not isinstance(node, syntax.Name):
            return f"found {in_words(type)}" + ("; compare it with something" if wanted == "condition" else "")
        if (type, wanted) == ("date", "number"):
            return f"column {node.name!r} holds dates; compare it with one in quotes, such as '2024-01-31'"
        cell = self.schema.misfit(self._resolve(node.name), wanted) if wanted in ("number", "date") else None
        advice = (
            "compare it with something"
            if wanted == "condition"
            else "correct that cell, or give its type in data.types"
        )
        return f"column {node.name!r} holds {repr(cell[:80]) if cell else in_words(type)}; {advice}"
