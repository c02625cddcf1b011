"""Where in a cell the words stand that a rule looks for, so that a page or a terminal can mark them."""

from collections.abc import Iterator
from itertools import accumulate

import polars as pl

from lnt.data.schema import Schema
from lnt.rules import syntax
from lnt.rules.columns.patterns import pattern_of, with_separators
from lnt.rules.columns.terms import only_text_column, term_spans
from lnt.rules.parsing import parse
from lnt.spec.data import spelled_as_in
from lnt.spec.rules import ConditionalRule, Rule, TermRule

Span = tuple[int, str, int, int]
"""The position of a row, a column, and the start and the end of a slice of that cell."""
_SEPARATOR = "\0"
"""No stored cell holds this character."""


def rule_spans(rule: Rule, frame: pl.DataFrame, schema: Schema) -> Iterator[Span]:
    if isinstance(rule, ConditionalRule):
        yield from condition_spans(rule.when, frame)
    if isinstance(rule, TermRule):
        column = spelled_as_in(frame.columns, rule.column or only_text_column(schema))
        for row, spans in enumerate(term_spans(frame[column], rule.terms, rule.match_case)):
            yield from ((row, column, start, end) for start, end in spans)


def condition_spans(condition: str, frame: pl.DataFrame) -> Iterator[Span]:
    """The matches of each `matches` and `contains` that reads a column directly."""
    for node in parse(condition).walk():
        match node:
            case syntax.Call("matches" | "contains" as function, [syntax.Name(name), syntax.Text(text)]):
                cells = frame[column := spelled_as_in(frame.columns, name)].cast(pl.String).fill_null("")
                for row, cell in enumerate(with_separators(cells, pattern_of(function, text), _SEPARATOR)):
                    ends = list(accumulate(map(len, cell.split(_SEPARATOR))))
                    pairs = zip(ends[::2], ends[1::2], strict=False)
                    yield from ((row, column, start, end) for start, end in pairs if start < end)
