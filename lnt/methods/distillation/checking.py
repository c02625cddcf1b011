"""Validating a distillation request before it is queued."""

from collections.abc import Mapping

from lnt.data.features.model_size import check_model_size
from lnt.data.schema import Schema, resolve_schema
from lnt.rules.columns.binding import RuleSet, bind_rules
from lnt.rules.mistakes import check_rules
from lnt.spec.data import Profile
from lnt.spec.distill import DistillExperiment, auto_defaults
from lnt.spec.rules import guess_columns

FOLDS = 5
"""The number of cross-validation folds that the automatic teacher divides the labels into."""
VARIANTS_AT_ONCE = 16
"""How many variants of the rules the fixed teacher trains in one stack for a diagnostic."""


def check(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> tuple[Schema, RuleSet]:
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is checked"
    schema = resolve_schema(spec.data, profiles, guess_columns(spec.rules))
    _check_size(spec, schema)
    check_rules(spec.rules, schema.types)
    return schema, bind_rules(spec.rules, schema)


def _check_size(spec: DistillExperiment, schema: Schema) -> None:
    """Refuse a model so large that even the smallest stack of them would not fit in memory."""
    given, variants = spec.hyperparameters, VARIANTS_AT_ONCE if spec.diagnostics else 1
    hidden_dim = (
        auto_defaults(bool(schema.text_features))["hidden_dim"] if given.hidden_dim is None else given.hidden_dim
    )
    check_model_size(schema, hidden_dim, FOLDS + len(spec.seeds) if given.teacher == "auto" else variants + 1)
