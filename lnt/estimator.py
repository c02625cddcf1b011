"""Rule distillation as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self
from warnings import warn

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from lnt.data.columns.cells import spelled
from lnt.data.files.frames import as_frame, by_column
from lnt.errors import InputError
from lnt.models.classifier import Model
from lnt.running import run
from lnt.spec.data import ColumnType, TableData
from lnt.spec.distill import Hyperparameters

_UNLABELED = "-1"
_LABEL = "<y>"


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from few labels, many unlabeled rows and rules, and then predicts without the rules.

    As in `sklearn.semi_supervised`, -1 in `y` marks an unlabeled row. So do None and NaN. Rules name the
    columns of a frame, or x0, x1 and so on for an array. Each parameter is the field of an experiment, of its
    `data` or of its `hyperparameters` that has the same name, and None leaves that field to its default.

    After `fit`, `model_` is the `lnt.Model`, and `metrics_` says whether the rules helped, out of fold.
    """

    def __init__(
        self,
        rules: Any = None,
        *,
        teacher: str | None = None,
        rule_strength: float | None = None,
        rule_temperature: float | None = None,
        max_distill_weight: float | None = None,
        ramp_up_epochs: int | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        hidden_dim: int | None = None,
        batch_size_labeled: int | None = None,
        batch_size_unlabeled: int | None = None,
        device: str | None = None,
        ignore: Sequence[str] | None = None,
        types: Mapping[str, ColumnType] | None = None,
        encoder: str | None = None,
        classes: Sequence[Any] | None = None,
        class_prior: Sequence[float] | Mapping[Any, float] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.rules = rules
        self.teacher = teacher
        self.rule_strength = rule_strength
        self.rule_temperature = rule_temperature
        self.max_distill_weight = max_distill_weight
        self.ramp_up_epochs = ramp_up_epochs
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.hidden_dim = hidden_dim
        self.batch_size_labeled = batch_size_labeled
        self.batch_size_unlabeled = batch_size_unlabeled
        self.device = device
        self.ignore = ignore
        self.types = types
        self.encoder = encoder
        self.classes = classes
        self.class_prior = class_prior
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        frame, targets = self._frame(X, reset=True), self._targets(y)
        check_consistent_length(frame, targets)
        labeled = self._labeled(targets, self._minus_one_is_a_class(targets))
        classes = self._classes(targets[labeled])
        names = [spelled(each) for each in classes]
        labels = [spelled(target) if known else None for target, known in zip(targets, labeled, strict=True)]
        given = {name: value for name, value in self.get_params().items() if value is not None}
        result = run({
            "data": {name: given[name] for name in given.keys() & TableData.model_fields} | {
                "dataset": frame.with_columns(pl.Series(_LABEL, labels, pl.String)),
                "label": _LABEL,
                "features": frame.columns,
                "classes": names,
            },
            "rules": given.get("rules", []),
            "hyperparameters": {name: given[name] for name in given.keys() & Hyperparameters.model_fields},
            "seeds": [self._seed()],
        })  # fmt: skip
        assert isinstance(result.model, Model)
        if result.model.classes != names:
            raise InputError(f"the classes {names} read as {result.model.classes}; give them plainer names")
        self.classes_, self.model_, self.metrics_ = classes, result.model, result.metrics
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float32]:  # noqa: N803
        """Shape (rows, classes), in the order of `classes_`."""
        check_is_fitted(self, "model_")
        return self.model_.predict_proba(self._frame(X, reset=False))

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        """Accuracy on the labeled rows alone, so that cross-validation can be given the unlabeled ones too."""
        predicted, targets = self.predict(X), self._targets(y)
        check_consistent_length(predicted, targets, sample_weight)
        labeled = self._labeled(targets, _UNLABELED in map(spelled, self.classes_))
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        return float(np.average(predicted[labeled] == targets[labeled], weights=weights))

    def _frame(self, rows: Any, reset: bool) -> pl.DataFrame:
        if hasattr(rows, "columns"):
            validate_data(self, rows, reset=reset, skip_check_array=True)
        else:
            rows = validate_data(self, rows, reset=reset, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        return as_frame(dict(zip(names, by_column(rows).values(), strict=True)))

    def _targets(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return column_or_1d(y, warn=True)

    def _minus_one_is_a_class(self, targets: NDArray[Any]) -> bool:
        if self.classes is not None:
            return _UNLABELED in map(spelled, self.classes)
        if signs := set(map(spelled, targets)) - {None} == {_UNLABELED, "1"}:
            warn("y holds only -1 and 1, so -1 is taken for a class; list the classes in `classes`", stacklevel=3)
        return signs

    def _labeled(self, targets: NDArray[Any], minus_one_is_a_class: bool) -> NDArray[np.bool_]:
        marks = {None} if minus_one_is_a_class else {None, _UNLABELED}
        labeled = np.array([spelled(target) not in marks for target in targets], bool)
        if not labeled.any():
            raise InputError("y has no labeled row; label some rows of each class")
        return labeled

    def _classes(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Those of the labels and those that were declared, in scikit-learn's order."""
        every = np.array([*labels, *(() if self.classes is None else self.classes)])
        assert_all_finite(every, input_name="y")
        check_classification_targets(every)
        classes = np.unique(every)
        if len(classes) < 2:
            raise InputError("y has only one class; label rows of another, or declare it in `classes`")
        return classes

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))
