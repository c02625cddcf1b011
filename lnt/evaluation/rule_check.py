"""Rule statistics without training."""

from collections.abc import Mapping

from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.data.task import load_task
from lnt.evaluation.rule_table import rule_table
from lnt.rules.binding import bind_rules
from lnt.spec.rule_sets import RuleCheck, RuleReport


def rule_report(request: RuleCheck, tables: Mapping[str, Table]) -> RuleReport:
    """On training and validation rows. For the toy task, those of seed 0."""
    assert not isinstance(request.rules, str), "a rule set's name is resolved before its rules are checked"
    schema = resolve_schema(request.data, {reference: table.profile for reference, table in tables.items()})
    rules = bind_rules(request.rules, schema)
    task = load_task(request.data, schema, tables, [0], rules.columns)
    rows = task.open_rows
    return RuleReport(rules=rule_table(rules.apply(task.frame[rows]), task.labels[rows]), warnings=rules.warnings)
