"""Estimating a model's size from its table's profile, so that one that is too large is refused before training."""

from collections.abc import Sequence
from itertools import pairwise

from lnt import limits
from lnt.data.schema import Schema
from lnt.errors import InputError

MOST_LEVELS, MOST_TERMS = 2_000, 20_000
"""The most features that an encoder keeps for a category column, and for each kind of n-gram of a text column."""
_TERMS_IN_A_TEXT = 200


def most_features(schema: Schema) -> int:
    """An estimate of the largest number of features that the schema's columns can turn into."""
    if not schema.profiles:
        return len(schema.features)

    def of(name: str) -> int:
        distinct = schema.profiles["dataset"].columns[name].distinct
        text = min(2 * MOST_TERMS, _TERMS_IN_A_TEXT * distinct)
        return {"number": 2, "date": 8, "category": min(distinct + 1, MOST_LEVELS), "text": text}[schema.types[name]]

    return sum(map(of, schema.features))


def check_weights(sizes: Sequence[int], models: int) -> int:
    """The total number of weights in `models` networks with these layer sizes. Raises an InputError past the limit."""
    weights = models * sum((inputs + 1) * units for inputs, units in pairwise(sizes))
    if weights > limits.STACK_PARAMETERS:
        raise InputError(
            f"the {models:,} models that train together would have {weights:,} weights, and the limit is "
            f"{limits.STACK_PARAMETERS:,}; lower hidden_dim, or use fewer columns",
            ("hyperparameters", "hidden_dim"),
        )
    return weights


def check_model_size(schema: Schema, hidden_dim: int, models: int) -> None:
    check_weights([most_features(schema), *[hidden_dim] * (2 if hidden_dim else 0), len(schema.classes)], models)
