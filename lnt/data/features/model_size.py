"""How large a model would be, judged from the profile of its table."""

from collections.abc import Sequence
from itertools import pairwise

from lnt import limits
from lnt.data.schema import Schema
from lnt.errors import InputError

MOST_LEVELS, MOST_TERMS = 2_000, 20_000
"""The features that an encoder keeps of a category, and of a text's words or its letters."""
_TERMS_IN_A_TEXT = 200


def most_features(schema: Schema) -> int:
    """About the most that its columns turn into."""
    if not schema.profiles:
        return len(schema.features)

    def of(name: str) -> int:
        distinct = schema.profiles["dataset"].columns[name].distinct
        text = min(2 * MOST_TERMS, _TERMS_IN_A_TEXT * distinct)
        return {"number": 2, "date": 8, "category": min(distinct + 1, MOST_LEVELS), "text": text}[schema.types[name]]

    return sum(map(of, schema.features))


def check_weights(sizes: Sequence[int], models: int) -> int:
    """The number of weights in so many networks, with layers of these sizes, if they may train together."""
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
