"""Where selection rules apply and which contradict each other, without training."""

from collections.abc import Mapping

import numpy as np

from lnt.data.experiment_data import load_data
from lnt.data.table import Table
from lnt.methods.feature_selection.checking import check
from lnt.spec.feature_selection import FeatureSelectionExperiment
from lnt.spec.metrics import Flag, RuleFigures


def check_rules(spec: FeatureSelectionExperiment, tables: Mapping[str, Table]) -> tuple[list[RuleFigures], list[str]]:
    """Each rule's figures, and any warnings."""
    checked = check(spec, {reference: table.profile for reference, table in tables.items()})
    compiled = checked.compiled
    data = load_data(spec.data, checked.schema, tables, spec.seeds[:1], compiled.condition_columns)
    applies, labeled = compiled.applies(data.frame), data.labels >= 0
    conflicts = checked.checker.contradictions(applies, spec.hyperparameters.per_row) if checked.checker else []
    table = []
    for index, (rule, rows) in enumerate(zip(compiled.rules, applies, strict=True)):
        flags: dict[Flag, bool] = {"never_fires": not rows.any(), "opposed": any(index in one for one in conflicts)}
        raised = [flag for flag in flags if flags[flag]]
        support = np.count_nonzero(rows & labeled)
        table.append(RuleFigures(name=str(rule.name), coverage=rows.mean(), support=support, flags=raised))
    return table, compiled.warnings
