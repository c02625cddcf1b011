"""Checking formulas against an experiment's data without training, for the kinds whose rules are formulas."""

import re
from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

from lnt import methods
from lnt.data.table import Table
from lnt.errors import InputError, Location
from lnt.evaluation.feedback import as_mistake
from lnt.spec.base import validate
from lnt.spec.data import Datasets, TableData
from lnt.spec.experiment import EXPERIMENT
from lnt.spec.feedback import RuleFeedback
from lnt.spec.formula_checks import FormulaExperiment, FormulaFeedback, FormulaFeedbackRequest
from lnt.spec.rule_sets import RuleCheckResult
from lnt.spec.rules import with_defaults

TableReader = Callable[[Datasets], Mapping[str, Table]]

_MOST_MISTAKES = 20
"""Each mistake takes another check of the remaining rules."""
_SUBJECT = re.compile(r"""^(rule (['"]).*?\2(, \w+)?|theory(: constraint \d+)?): """)


def formula_report(spec: FormulaExperiment, read: TableReader) -> RuleCheckResult:
    """Raises the InputError that training would. The test table is never read."""
    tables = {}
    if isinstance(spec.data, Datasets):
        data = spec.data.model_copy(update={"test": None})
        spec, tables = spec.model_copy(update={"data": data}), dict(read(data))
        if type(data) is TableData:
            tables[data.dataset] = tables[data.dataset].with_label(data.label)
    methods.check(spec, {reference: table.profile for reference, table in tables.items()})
    folder, _ = methods.KINDS[spec.kind]
    figures, warnings = resolve_name(f"{methods.__name__}.{folder}.rule_check:check_rules")(spec, tables)
    notices = [notice for table in tables.values() for notice in table.profile.notices]
    return RuleCheckResult(rules=figures, warnings=warnings, notices=notices)


def formula_feedback(request: FormulaFeedbackRequest, read: TableReader) -> FormulaFeedback:
    """Each faulty rule gets its error and is set aside, and the others get their figures."""
    names = with_defaults([str(draft.get("name") or "") for draft in request.rules])
    remaining = {index: draft | {"name": names[index]} for index, draft in enumerate(request.rules)}
    answers, warnings = [RuleFeedback() for _ in remaining], []
    while remaining:
        try:
            spec = validate(EXPERIMENT, request.model_dump(exclude_none=True) | {"rules": list(remaining.values())})
            assert spec.kind != "distill"
            report = formula_report(spec, read)
        except InputError as error:
            at, field = _place(error, request.theory or {}, list(remaining.values()))
            if at is None or len(answers) - len(remaining) == _MOST_MISTAKES:
                raise
            index = list(remaining)[at]
            answers[index].mistake = as_mistake(InputError(_SUBJECT.sub("", str(error)), field), remaining.pop(index))
        else:
            for index, figures in zip(remaining, report.rules, strict=False):
                answers[index].figures = figures
            warnings = report.warnings
            break
    return FormulaFeedback(rules=answers, warnings=warnings)


def _place(
    error: InputError, theory: Mapping[str, Any], rules: Sequence[Mapping[str, Any]]
) -> tuple[int | None, Location]:
    """The position of the rule that an error is about, if there is one, and the field in that rule."""
    match error.location:
        case ("rules", int(index), *field):
            return index, tuple(field)
        case ("theory", "constraints", int(index), *_) if index >= (own := len(theory.get("constraints") or ())):
            # A rule of weight 0 does not become a constraint.
            return [at for at, rule in enumerate(rules) if float(rule.get("weight", 1))][index - own], ("formula",)
    return None, ()
