"""Listing beside each prediction the rules that fire on its row. A model file cannot, since it does not run them."""

from functools import lru_cache
from typing import Any

from lnt import limits
from lnt.data.rows import read_rows
from lnt.data.schema import Schema, resolve_schema
from lnt.errors import InputError, located
from lnt.models.loading import Predictor
from lnt.rules.columns.binding import RuleSet, bind_rules
from lnt.rules.columns.explaining import fired_rules
from lnt.spec.distill import DistillExperiment
from lnt.spec.prediction import Prediction
from lnt.store import Store
from lnt.store.named_models import Version
from lnt_service.runs import training_record


def add_fired_rules(
    store: Store, origin: str | Version, model: Predictor, rows: Any, predictions: list[Prediction]
) -> None:
    """`origin` is the id of the model's experiment, or the published version that it is."""
    if (bound := _bound_rules(store, origin)) is None:
        return
    rules, schema = bound
    with located(subject="to explain"):
        if len(rules.rules) * len(predictions) > limits.EXPLAINED_CELLS:
            raise InputError(f"rows times rules is past the limit of {limits.EXPLAINED_CELLS:,}; give fewer rows")
        # A frame without columns has no rows, so one feature is read even if the rules use no column.
        types = {name: schema.types[name] for name in rules.columns or schema.features[:1]}
        frame = model.training.statistics.respell(read_rows(rows, types, schema.notation, schema.optional))
        fired = fired_rules(rules.apply(frame), schema.classes.names, [each["label"] for each in predictions])
    for prediction, row_rules in zip(predictions, fired, strict=True):
        prediction["rules"] = row_rules


@lru_cache(maxsize=64)
def _bound_rules(store: Store, origin: str | Version) -> tuple[RuleSet, Schema] | None:
    """Only the rules of a distillation name classes."""
    spec, profiles = training_record(store, origin)
    if not isinstance(spec, DistillExperiment):
        return None
    assert not isinstance(spec.rules, str), "a stored experiment holds its rules, not the name of a rule set"
    schema = resolve_schema(spec.data, profiles, spec.rules)
    return bind_rules(spec.rules, schema), schema
