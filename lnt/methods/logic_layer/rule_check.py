"""What the labels say of a logic layer's rules, without training."""

from collections.abc import Mapping

from lnt.data.table import Table
from lnt.methods.logic_layer.rule_table import label_figures
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.spec.metrics import RuleFigures
from lnt.training.devices import single_threaded


def check_rules(spec: LogicLayerExperiment, tables: Mapping[str, Table]) -> tuple[list[RuleFigures], list[str]]:
    """Each rule's figures, and any warnings. The toy task uses the rows of the first seed."""
    on_cpu = spec.hyperparameters.model_copy(update={"device": "cpu"})
    setup = LogicSetup(spec.model_copy(update={"seeds": spec.seeds[:1], "hyperparameters": on_cpu}), tables)
    data = setup.data
    # A tagger's conditions often read other tags, which unlabeled sentences lack.
    rows = data.first_split.known if setup.is_tagging else data.non_test_rows
    with single_threaded():
        return label_figures(setup, rows, data.labels[rows]), setup.checked.compiled.plan.warnings
