"""Refusing a distillation request that cannot run."""

from collections.abc import Mapping

from lnt.data.features.model_size import check_model_size
from lnt.data.schema import Schema, resolve_schema
from lnt.rules.columns.binding import RuleSet, bind_rules
from lnt.rules.mistakes import check_rules
from lnt.spec.data import Profile
from lnt.spec.distill import AUTO_DEFAULTS, DistillExperiment

FOLDS = 5
"""Of the labels, on which the automatic teacher tries each student."""
VARIANTS_AT_ONCE = 16
"""Of the rules, when the fixed teacher runs a diagnostic."""


def check(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> tuple[Schema, RuleSet]:
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is checked"
    schema = resolve_schema(spec.data, profiles)
    _check_size(spec, schema)
    check_rules(spec.rules, schema.types)
    return schema, bind_rules(spec.rules, schema)


def _check_size(spec: DistillExperiment, schema: Schema) -> None:
    """Against the fewest models that ever share a stack."""
    given, variants = spec.hyperparameters, VARIANTS_AT_ONCE if spec.diagnostics else 1
    tried = [0, int(AUTO_DEFAULTS["hidden_dim"])] if given.hidden_dim is None else [given.hidden_dim]
    for hidden_dim in tried:
        check_model_size(schema, hidden_dim, FOLDS if given.teacher == "auto" else variants + 1)
