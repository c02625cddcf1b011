"""Feedback on rules while they are written: figures for valid rules, errors for the others, and sample rows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from lnt.errors import InputError
from lnt.evaluation.notable_rows import shown_cells
from lnt.evaluation.rule_check import AppliedRule, RuleChecker
from lnt.rules.columns.firings import Firings
from lnt.spec.base import validate
from lnt.spec.feedback import Feedback, Mistake, RuleFeedback, Sample, SampleRow, Samples
from lnt.spec.rules import Rule, with_defaults

_SHOWN, _MOST_COLUMNS = 5, 8
_RULE: TypeAdapter[Rule] = TypeAdapter(Rule)
_POSITION = re.compile(r"(?:syntax error|the number) at position (\d+)")
_UNKNOWN = re.compile(r"no (?:column|class|function) '([^']+)'")
_WORD = re.compile(r"[\w.]+|.?", re.DOTALL)


def feedback(checker: RuleChecker, drafts: Sequence[dict[str, Any]], focus: int | None) -> Feedback:
    rules, errors = _read(drafts)
    applied: dict[int, AppliedRule] = {}
    for (index, rule), result in zip(rules.items(), checker.apply(list(rules.values())), strict=True):
        if isinstance(result, AppliedRule):
            applied[index] = result
        else:
            errors[index] = InputError(str(result).removeprefix(f"rule {rule.name!r}: "), result.location)
    firings = checker.firings(list(applied.values()))
    answers = {index: RuleFeedback(mistake=as_mistake(error, drafts[index])) for index, error in errors.items()}
    for (index, one), figures in zip(applied.items(), checker.table(firings), strict=True):
        warnings = [warning.removeprefix(f"Rule {figures.name!r}: ") for warning in one.warnings]
        answers[index] = RuleFeedback(figures=figures, warnings=warnings)
    return Feedback(
        rules=[answers[index] for index in range(len(drafts))],
        samples=_samples(checker, applied[focus], firings) if focus in applied else None,
        rows=len(checker.labels),
        labeled=(checker.labels >= 0).sum(),
        coverage=(firings.votes.applies.sum(axis=0) > 0).mean(),
    )


def _read(drafts: Sequence[dict[str, Any]]) -> tuple[dict[int, Rule], dict[int, InputError]]:
    """By position: the drafts that have the shape of a rule, and what is wrong with the others."""
    rules, errors, names = {}, {}, set()
    defaults = with_defaults([str(draft.get("name") or "") for draft in drafts])
    for index, draft in enumerate(drafts):
        try:
            rule = validate(_RULE, draft | {"name": draft.get("name") or defaults[index]})
            if rule.name in names:
                raise InputError(f"another rule is named {rule.name!r}; give each its own name", ("name",))
        except InputError as error:
            errors[index] = error
        else:
            rules[index] = rule
            names.add(rule.name)
    return rules, errors


def as_mistake(error: InputError, draft: dict[str, Any]) -> Mistake:
    field, message = str(error.location[0]) if error.location else None, str(error)
    found = None
    if field in ("when", "formula") and isinstance(text := draft.get(field), str):
        if position := _POSITION.match(message):
            found = _WORD.match(text, int(position[1]) - 1)
        elif name := _UNKNOWN.match(message):
            found = re.search(rf"(?<![\w'\"]){re.escape(name[1])}(?!\w)", text)
    return Mistake(field=field, message=message, span=found.span() if found else None)


def _samples(checker: RuleChecker, applied: AppliedRule, firings: Firings) -> Samples:
    fires, wrong = np.zeros((2, len(checker.labels)), bool)
    votes, clashes = firings.votes, np.zeros(len(firings.rules))
    labeled, space = checker.labels >= 0, firings.space
    targets = checker.data.targets(checker.data.non_test_rows[labeled])
    for truth, conclusion in applied.rule.sides:
        applies = applied.truth == truth
        fires |= applies
        wrong[labeled] |= applies[labeled] & ~space.compatible(conclusion.favoured[None], targets)[0]
        opposed = ~space.compatible(conclusion.favoured[None], votes.favoured)[0]
        clashes += votes.by_rule(opposed * (votes.applies @ applies.astype(np.float64)))
    if formula := applied.rule.formula:
        wrong[labeled] = ~formula.holds(checker.data.answers(checker.data.non_test_rows[labeled]))
    worst = np.argsort(-clashes, kind="stable")[:_SHOWN]
    columns = list(dict.fromkeys([*applied.columns, *checker.frame.columns]))[:_MOST_COLUMNS]
    return Samples(
        columns=columns,
        fires=_sample(checker, fires, columns),
        wrong=_sample(checker, wrong, columns),
        conflicts={firings.rules[index].name: int(clashes[index]) for index in worst if clashes[index]},
    )


def _sample(checker: RuleChecker, where: NDArray[np.bool_], columns: list[str]) -> Sample:
    positions = np.flatnonzero(where)[:_SHOWN]
    cells = shown_cells(checker.frame[positions, columns])
    names, rows = checker.data.label_names, checker.data.non_test_rows[positions].tolist()
    return Sample(
        count=where.sum(),
        rows=[
            SampleRow(**checker.data.origin(row), label=names[label] if label >= 0 else None, cells=shown)
            for row, label, shown in zip(rows, checker.labels[positions], cells, strict=True)
        ],
    )
