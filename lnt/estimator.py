"""Rule distillation as a scikit-learn classifier."""

import reprlib
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from lnt.data.classes import UNSEEN, Classes
from lnt.data.columns.cells import to_text
from lnt.data.files.frames import as_frame, by_column
from lnt.data.label_cells import SEPARATOR
from lnt.data.label_matrix import LabelMatrix, read_label_matrix
from lnt.data.label_space import LabelSpace
from lnt.data.labels import with_new_classes
from lnt.data.targets import (
    as_label_matrix,
    as_targets,
    is_labeled,
    labeled_rows,
    marks_that_are_classes,
    refuse_several_labels,
)
from lnt.errors import InputError
from lnt.evaluation.metrics import scores
from lnt.evaluation.predictions import Output, Predictions
from lnt.models.classifier import Model
from lnt.models.multi_label import MultiLabelModel
from lnt.running import run
from lnt.spec.base import validate
from lnt.spec.data import ColumnType, LabelSampling, TableData
from lnt.spec.distill import Hyperparameters
from lnt.spec.experiment import EXPERIMENT
from lnt.spec.files import with_rules
from lnt.spec.metric_info import METRIC_INFO, RequestedMetric
from lnt.spec.rules import guess_columns, named_classes

_LABEL = "<y>"


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from few labels, many unlabeled rows and rules, and then predicts without the rules.

    As in `sklearn.semi_supervised`, -1 in `y` marks an unlabeled row. So does any missing value. Rules name the
    columns of a frame, or x0, x1 and so on for an array. Each parameter is the field of an experiment, of its
    `data` or of its `hyperparameters` that has the same name, and None leaves that field to its default.

    For several labels a row, `y` is a matrix or a frame with a 0/1 column for each class, or with `multi_label=True`
    a list of classes or `a|b` for each row. `predict` then gives such a matrix, in the order of `classes_`.

    After `fit`, `model_` is the `lnt.Model`, and `metrics_` says whether the rules helped, out of fold.
    """

    def __init__(
        self,
        rules: Any = None,
        *,
        metric: RequestedMetric | None = None,
        decision: Mapping[str, Any] | None = None,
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
        time: str | Literal[False] | None = None,
        encoder: str | None = "auto",
        multi_label: bool | None = None,
        classes: Sequence[Any] | None = None,
        class_prior: Sequence[float] | Mapping[Any, float] | None = None,
        label_sampling: LabelSampling | None = None,
        class_descriptions: Mapping[Any, str] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.rules = rules
        self.metric = metric
        self.decision = decision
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
        self.time = time
        self.encoder = encoder
        self.multi_label = multi_label
        self.classes = classes
        self.class_prior = class_prior
        self.label_sampling = label_sampling
        self.class_descriptions = class_descriptions
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = self.teacher != "fixed" and self.multi_label is not False
        return tags

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        frame, matrix = self._frame(X, reset=True), as_label_matrix(y, self.multi_label, self.classes)
        spec = validate(EXPERIMENT, with_rules({"rules": self.rules or []}, Path()))
        assert spec.kind == "distill"
        from_rules = named_classes(spec.rules)
        classes, labels = self._several_labels(matrix, from_rules) if matrix else self._one_label(y, from_rules)
        check_consistent_length(frame, labels)
        names = [to_text(each) for each in classes]
        given = {name: value for name, value in self.get_params().items() if value is not None}
        result = run({
            "data": {name: given[name] for name in given.keys() & TableData.model_fields} | {
                "dataset": frame.with_columns(pl.Series(_LABEL, labels, pl.String)),
                "label": _LABEL,
                **({"multi_label": True, "label_separator": SEPARATOR} if matrix else {}),
                "features": [name for name in frame.columns if name not in guess_columns(spec.rules)],
                "classes": names,
                "encoder": self.encoder,
            },
            "rules": given.get("rules", []),
            "hyperparameters": {name: given[name] for name in given.keys() & Hyperparameters.model_fields},
            "seeds": [self._seed()],
            **{name: given[name] for name in given.keys() & {"metric", "decision"}},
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
        """Each row's class. With several labels a row it is 0 or 1, in shape (rows, classes)."""
        probabilities = self.predict_proba(X)
        chosen = self.model_.decision_rule.choose(probabilities.T)
        return chosen.T if isinstance(self.model_, MultiLabelModel) else self.classes_[chosen]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        """The `metric` on the labeled rows alone, so that cross-validation can be given the unlabeled ones too.

        As is usual in scikit-learn, it is accuracy if no metric was given, and a log loss is negated.
        """
        probabilities, (is_known, answers) = self.predict_proba(X), self._answers(y)
        check_consistent_length(probabilities, is_known, sample_weight)
        metric, names = self.metric or "accuracy", self.model_.classes
        if sample_weight is not None and metric not in ("accuracy", "log_loss"):
            raise InputError(f"score takes no sample_weight for the metric {metric!r}; use lnt.labeled_scorer")
        rows, space = np.flatnonzero(is_known), LabelSpace(len(names), multi_label=answers.ndim == 2)
        log_probs = np.log(space.grouped(space.completed(probabilities[rows]).T, axis=0).clip(min=1e-30))
        output = Output(self.model_.decision_rule.choose(probabilities[rows].T), log_probs)
        values = scores(metric, Predictions(names, rows, answers[..., rows], rows, {"model": output})).values
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return METRIC_INFO[metric].sign * float(np.average(values, weights=weights))

    def _answers(self, y: Any) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        """Which rows have labels, and all rows' labels in the form that the decision rule gives."""
        if isinstance(self.model_, MultiLabelModel):
            matrix = read_label_matrix(y, self.model_.classes).of_classes(self.model_.classes)
            return labeled_rows(matrix), matrix.values.T
        targets, codes = as_targets(y, self), {to_text(name): at for at, name in enumerate(self.model_.classes)}
        return is_labeled(targets, codes), np.array([codes.get(to_text(target), UNSEEN) for target in targets])

    def _one_label(self, y: Any, from_rules: Sequence[str]) -> tuple[NDArray[Any], list[str | None]]:
        """The classes, and the label column."""
        targets = as_targets(y, self)
        labeled = is_labeled(targets, marks_that_are_classes(targets, self.classes), self._needs_labels)
        classes = self._classes(targets[labeled], from_rules)
        if self.multi_label is None and classes.dtype.kind in "OU":
            refuse_several_labels([str(to_text(each)) for each in classes], self.classes)
        return classes, [to_text(target) if known else None for target, known in zip(targets, labeled, strict=True)]

    def _several_labels(self, matrix: LabelMatrix, from_rules: Sequence[str]) -> tuple[NDArray[Any], list[str | None]]:
        """As `_one_label`."""
        labeled_rows(matrix, self._needs_labels)
        if not matrix.has_columns:
            return self._classes(np.array(matrix.classes, object), from_rules), matrix.cells()
        columns = Classes(str(to_text(each)) for each in matrix.classes)
        if lacking := [name for name in from_rules if name not in columns]:
            raise InputError(
                f"a rule names the class {lacking[0]!r}, and the columns of y are {reprlib.repr(columns.names)}; "
                "give y as a frame with a column for each class, or name its columns in `classes`"
            )
        return np.array(matrix.classes), matrix.cells()

    @property
    def _needs_labels(self) -> bool:
        return not (self.rules or self.class_descriptions)

    def _frame(self, rows: Any, reset: bool) -> pl.DataFrame:
        if hasattr(rows, "columns"):
            validate_data(self, rows, reset=reset, skip_check_array=True)
        else:
            rows = validate_data(self, rows, reset=reset, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        return as_frame(dict(zip(names, by_column(rows).values(), strict=True)))

    def _classes(self, labels: NDArray[Any], from_rules: Sequence[str]) -> NDArray[Any]:
        """The classes in `y`, `classes`, the descriptions and the rules, sorted, as the values that the user gave."""
        by_name: dict[str | None, Any] = {}
        described = () if len(labels) else self.class_descriptions or ()
        for value in [*labels, *(() if self.classes is None else self.classes), *described]:
            by_name.setdefault(to_text(value), value)
        # A class that only the rules name gets the type of the others. With no others, digits make a whole number.
        are_numbers = not any(isinstance(value, str) for value in by_name.values())
        known = Classes(name for name in by_name if name is not None)
        for name in with_new_classes(known, from_rules).names[len(known) :]:
            by_name[name] = int(name) if are_numbers and name.isdecimal() else name
        values = [value for name, value in by_name.items() if name is not None]
        if len({isinstance(value, str) for value in values}) > 1:
            return np.array(sorted(values, key=str), object)
        classes = np.sort(np.array(values))
        if classes.dtype.kind in "fc":
            assert_all_finite(classes, input_name="y")
            check_classification_targets(classes)
        if len(classes) < 2:
            raise InputError("y has only one class; label rows of another, or declare it in `classes`")
        return classes

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))
