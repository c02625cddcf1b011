"""Rows as a person sees them, with whole cells and the words that rules match, and finding rows by a condition."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.label_cells import names_in
from lnt.data.splits import Rows
from lnt.errors import InputError, located
from lnt.evaluation.notable_rows import whole_cells
from lnt.projects.state import State
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler, truth_values
from lnt.rules.columns.spans import Span, condition_spans, rule_spans
from lnt.rules.mistakes import check_formula
from lnt.rules.parsing import parse
from lnt.spec.projects import FoundRows, Label, Match, ProjectRow, RowQuery


def shown_rows(state: State, positions: Rows, condition: str | None = None) -> list[ProjectRow]:
    frame = state.table.table.take(positions).typed(state.schema.types)
    matches: list[list[Match]] = [[] for _ in positions]
    holds = state.firings.truth[:, positions] > 0
    spans: list[tuple[str | None, Iterable[Span]]] = [
        (rule.name, [span for span in rule_spans(rule, frame, state.schema) if rows[span[0]]])
        for rule, rows in zip(state.definition.rules, holds, strict=True)
        if rows.any()
    ]
    for rule, found in [*spans, (None, condition_spans(condition or "true", frame))]:
        for row, column, start, end in sorted(set(found)):
            matches[row].append(Match(rule=rule, column=column, start=start, end=end))
    return [
        ProjectRow(**vars(record), cells=cells, matches=marked)
        for record, cells, marked in zip(state.records(positions), whole_cells(frame), matches, strict=True)
    ]


def search(state: State, query: RowQuery) -> FoundRows:
    is_found = np.ones(len(state.codes), bool)
    if query.where:
        with located("where", subject="where"):
            is_found &= _holds(state, query.where)
    if query.labeled is not None:
        is_found &= (state.codes >= 0) == query.labeled
    if query.label is not None:
        with located("label"):
            is_found &= _has_label(state, query.label)
    found = np.flatnonzero(is_found)
    rows = shown_rows(state, found[query.offset :][: query.limit], query.where)
    return FoundRows(rows=rows, count=len(found), by_class=state.count_by_class(found))


def _has_label(state: State, label: Label) -> NDArray[np.bool_]:
    """The rows that have every class of the label. If it has none, they are the labeled rows that have none."""
    wanted = list(map(int, names_in(state.definition.classes.code(label))))
    fits = state.members[:, wanted].all(axis=1) if wanted else ~state.members.any(axis=1)
    return np.isin(state.codes, np.flatnonzero(fits))


def _holds(state: State, condition: str) -> NDArray[np.bool_]:
    schema, compiler = state.schema, ColumnCompiler(state.schema)
    check_formula(condition, schema.types)
    if any(isinstance(node, syntax.Name) and node.name == schema.label for node in parse(condition).walk()):
        raise InputError(f"a condition cannot read the label column {schema.label!r}; give `label` beside it")
    expression = compiler.expect(parse(condition), "condition")
    columns = state.table.table.typed({name: schema.types[name] for name in compiler.columns})
    return truth_values([expression], columns if columns.width else pl.DataFrame({"": state.codes}))[0] > 0
