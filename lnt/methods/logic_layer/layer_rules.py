"""The compiled rules of a logic layer, in the one form that checking, training and a saved model all use."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.schema import Schema
from lnt.methods.logic_layer.predicates import add_predicates, predicate_columns, with_predicates
from lnt.rules.columns.expressions import ColumnCompiler, truth_values
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.vocabulary import Layer
from lnt.rules.parsing import parse
from lnt.spec.logic_layer import WordPredicate

WORDS = "word"
"""The name of a sentence's one axis of positions."""


class LayerRules:
    """With `decodes`, a tagger's rules on neighbouring tags act when a sentence is decoded, and not on the logits.

    `features` are the conditions that a tagger's network reads.
    """

    def __init__(
        self,
        formulas: Mapping[str, str],
        schema: Schema,
        tagging: bool,
        decodes: bool,
        predicates: Mapping[str, WordPredicate],
        features: Sequence[str],
    ) -> None:
        self.formulas, self.decodes, self.predicates, self.features = formulas, decodes, predicates, features
        sources = [str(predicate.column) for predicate in predicates.values()]
        schema, axes = with_predicates(schema, predicates), (WORDS,) if tagging else ()
        layer = Layer(schema.label, axes, schema.classes)
        self.plan = compile_rules(formulas, [layer], schema=schema, column_axes=axes, decodes=decodes)
        compiler = ColumnCompiler(schema)
        self._features = [compiler.expect(parse(feature), "condition") for feature in features]
        derived = predicate_columns(predicates)
        read = dict.fromkeys([*self.plan.columns, *compiler.columns, *sources])
        self.columns = [name for name in read if name not in derived]
        """The columns of the data that the rules read."""

    def evaluate(
        self, frame: pl.DataFrame, sentences: NDArray[np.int64] | None
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The plan's conditions and the features, each with a row for every row of the frame."""
        if sentences is not None:
            frame = add_predicates(frame, sentences, self.predicates)
        return self.plan.conditions(frame, sentences), np.ascontiguousarray(truth_values(self._features, frame).T == 1)
