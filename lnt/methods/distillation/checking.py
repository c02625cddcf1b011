"""Validating a distillation request before it is queued."""

from collections.abc import Mapping

from lnt.data.classes import Classes
from lnt.data.features.model_size import check_model_size
from lnt.data.labels import count_labels
from lnt.data.schema import Schema, resolve_schema
from lnt.data.splits import FEWEST_TO_EVALUATE
from lnt.errors import InputError
from lnt.rules.columns.binding import RuleSet, bind_rules
from lnt.rules.mistakes import check_rules
from lnt.spec.data import Profile, TableData
from lnt.spec.distill import DistillExperiment, auto_defaults
from lnt.spec.rules import named_classes

FOLDS = 5
"""The number of cross-validation folds that the automatic teacher divides the labels into."""
VARIANTS_AT_ONCE = 16
"""How many variants of the rules the fixed teacher trains in one stack for a diagnostic."""


def check(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> tuple[Schema, RuleSet]:
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is checked"
    schema = resolve_schema(spec.data, profiles, spec.rules)
    if isinstance(spec.data, TableData):
        counts = {role: count_labels(spec.data, profiles[key]) for role, key in spec.data.references.items()}
        training, known = counts["dataset"], counts["dataset"] + counts.get("validation", 0)
        if not training:
            _check_without_labels(spec, schema)
        if training < 2 or known < FEWEST_TO_EVALUATE:
            _check_with_few_labels(spec, training)
    if schema.space.multi_label and spec.hyperparameters.teacher == "fixed":
        raise InputError("the fixed teacher takes one label a row; leave it out", ("hyperparameters", "teacher"))
    _check_size(spec, schema)
    check_rules(spec.rules, schema.types)
    return schema, bind_rules(spec.rules, schema)


def _check_without_labels(spec: DistillExperiment, schema: Schema) -> None:
    opening = "the training table has no labeled rows"
    if not spec.rules and not (schema.text_features and len(schema.classes) > 1):
        advice = f"name the label column in data.label (--label), fill in some cells of {schema.label!r}, or give rules"
        raise InputError(f"{opening}; {advice}", ("data", "dataset"))
    if len(schema.classes) < 2:
        named = f"only one class, {schema.classes.names[0]!r}" if schema.classes else "no class"
        if len(Classes(named_classes(spec.rules))) > 1:
            named += ", since the other names look like misspellings of it"
        raise InputError(f"{opening}, and the rules name {named}; list all in data.classes", ("data", "classes"))


def _check_with_few_labels(spec: DistillExperiment, count: int) -> None:
    opening = f"the training table has {count or 'no'} labeled row{'s' * (count != 1)}"
    needs_labels = {
        "the fixed teacher": spec.hyperparameters.teacher == "fixed",
        "a max_distill_weight of 0": spec.hyperparameters.max_distill_weight == 0,
        "a diagnostic": bool(spec.diagnostics),
        "a least precision or recall": bool(spec.decision and spec.decision.needs_labels),
    }
    for what, is_asked_for in needs_labels.items():
        if is_asked_for:
            raise InputError(
                f"{opening}, and {what} needs {FEWEST_TO_EVALUATE}; label rows, or do without it", ("data", "dataset")
            )


def _check_size(spec: DistillExperiment, schema: Schema) -> None:
    """Refuse a model so large that even the smallest stack of them would not fit in memory."""
    given, variants = spec.hyperparameters, VARIANTS_AT_ONCE if spec.diagnostics else 1
    defaults = auto_defaults(bool(schema.text_features), len(schema.classes))
    hidden_dim = defaults["hidden_dim"] if given.hidden_dim is None else given.hidden_dim
    check_model_size(schema, hidden_dim, FOLDS + len(spec.seeds) if given.teacher == "auto" else variants + 1)
