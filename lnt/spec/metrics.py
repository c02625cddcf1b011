"""The metrics document of an experiment. A figure that has no evidence is null, never 0 or NaN."""

from collections.abc import Iterable
from typing import Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from lnt.spec.decision import Decision
from lnt.spec.metric_info import Measure, Metric, MetricInfo, metric_infos

SMALLEST_GAIN = 0.005

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Outcome = Literal["helped", "hurt", "inconclusive"]
Flag = Literal["never_fires", "untested", "unreliable", "duplicate", "opposed", "silenced", "overruled"]


class Document(BaseModel):
    """Reads as attributes or, like the JSON that it becomes, by key."""

    model_config = ConfigDict(allow_inf_nan=False)

    def __getitem__(self, field: str) -> Any:
        if field not in type(self).model_fields:
            raise KeyError(field)
        return getattr(self, field)


class Figures(Document):
    """Shares are fractions of 1, and entropies are in nats."""

    model_score: float | None = Field(None, description="In the experiment's metric.")
    baseline_score: float | None = Field(None, description="The same training and seeds with no rules.")
    model_accuracy: float | None = None
    baseline_accuracy: float | None = None
    all_columns_accuracy: float | None = Field(None, description="The same predictor with no feature selection.")
    rule_accuracy: float | None = Field(None, description="The combined rules, where they favour a class.")
    rule_coverage: float | None = Field(None, description="The share of rows where they favour a class.")
    teacher_accuracy: float | None = None
    teacher_entropy: float | None = None
    model_entropy: float | None = None
    agreement: float | None = Field(None, description="The model against the combined rules, on those rows.")
    majority_vote_accuracy: float | None = Field(None, description="One vote a rule, where a class wins.")
    calibration_error: float | None = Field(None, description="The mean gap between confidence and accuracy.")
    symbol_accuracy: float | None = Field(None, description="The symbols that a solver layer reads, where known.")
    model_f1: float | None = Field(None, description="Of a tagger, over spans.")
    baseline_f1: float | None = None
    model_violations: float | None = Field(None, description="How often it breaks a formula whose condition holds.")
    baseline_violations: float | None = None
    label_violations: float | None = Field(None, description="How often the true labels do.")


class SeedFigures(Figures):
    seed: int


class Bounds(Document):
    low: float
    high: float


class Score(Document):
    """One metric of the model and of the baseline, on the same rows."""

    model: float | None = None
    baseline: float | None = None
    gain: float | None = Field(None, description="Positive where the model is better, for a loss too.")
    low: float | None = Field(None, description="The lower end of the gain's 95% interval over rows and seeds.")
    high: float | None = None


class Verdict(Document):
    outcome: Outcome
    measure: Measure = "accuracy"
    gain: float = Field(description="In the metric. Positive where the model is better, for a loss too.")
    low: float = Field(description="The lower end of a 95% interval over rows and seeds.")
    high: float
    summary: str
    audit_rows: int | None = Field(
        None, description="If it is inconclusive: about how many more labels an audit needs to settle it."
    )


class SliceFigures(Document):
    """In the experiment's metric. The scores are null if the slice has too few rows or classes to give them."""

    name: str
    rows: int = Field(description="Those of the verdict's rows that meet the condition, per seed.")
    model_score: float | None = None
    baseline_score: float | None = None
    gain: float | None = Field(None, description="Positive where the model is better.")
    low: float | None = Field(None, description="The lower end of a 95% interval.")
    high: float | None = None
    outcome: Outcome | None = None


class ClassFigures(Document):
    name: str
    precision: float | None
    recall: float | None
    f1: float | None
    support: int = Field(description="Evaluated rows of this class, per seed.")
    threshold: float | None = Field(
        None, description="With several labels a row, the model's threshold, as a mean over seeds and folds."
    )
    baseline_precision: float | None = None
    baseline_recall: float | None = None
    share: float | None = Field(None, description="The share of the evaluated rows that have this class.")
    mean_probability: float | None = Field(None, description="A calibrated model's is close to `share`.")
    calibration_error: float | None = Field(
        None, description="The mean gap between this class's probability and its frequency, in ten bins."
    )


class RuleFigures(Document):
    """Measured on training and validation rows, never on test rows."""

    name: str
    hard: bool | None = Field(
        None,
        description="Only for a rule between classes. Its `accuracy`, `base_rate` and `agreement` are how often the "
        "labels, independent classes and the model obey it.",
        exclude_if=lambda hard: hard is None,
    )
    coverage: float = Field(description="The share of rows where the rule fires.")
    overlap: float | None = Field(None, description="The share of rows where it and another rule fire.")
    conflict: float | None = Field(None, description="The share where another rule excludes all that it names.")
    accuracy: float | None = Field(None, description="On the labeled rows where it fires.")
    accuracy_low: float | None = Field(None, description="The lower end of a 95% interval.")
    accuracy_high: float | None = None
    support: int = Field(description="The number of labeled rows where it fires.")
    base_rate: float | None = Field(None, description="The share of all rows that have a class which it names.")
    lift: float | None = Field(None, description="How many times likelier those classes are where it fires.")
    lift_low: float | None = Field(None, description="The lower end of a 95% interval.")
    lift_high: float | None = None
    agreement: float | None = Field(None, description="How often the model follows it where it fires.")
    learned_weight: float | None = Field(None, description="On the scale of `weight`, or a logic layer's `rho`.")
    learned_temperature: float | None = Field(None, description="Of a soft or linear rule, its scale included.")
    effect: float | None = Field(None, description="What it adds to the other rules, in the verdict's measure.")
    effect_low: float | None = Field(None, description="The lower end of a 95% interval, where there is one.")
    effect_high: float | None = None
    satisfaction: float | None = Field(None, description="How often the selected columns meet its formula.")
    violations: float | None = Field(
        None, description="How often the model breaks it where it fires. For a trend, over pairs of rows."
    )
    baseline_violations: float | None = None
    flags: list[Flag] = []

    @property
    def harmful(self) -> bool:
        """Whether the labels show that the rule is worse than chance, or the model does clearly better without it."""
        hurts = (self.effect or 0) <= -SMALLEST_GAIN and (self.effect_high or 0) < 0
        return hurts or "unreliable" in self.flags


def by_concern(rules: Iterable[RuleFigures]) -> list[RuleFigures]:
    """The harmful rules first, then any with a flag. Within each, the lowest effect and the lowest lift first."""
    return sorted(
        rules,
        key=lambda rule: (not rule.harmful, not rule.flags, rule.effect or 0, rule.lift is None, rule.lift),
    )


class FeatureFigures(Document):
    """What a selector makes of a column, on training and validation rows."""

    name: str
    probability: float = Field(description="That it is selected, as a mean over seeds and rows.")
    selected: bool = Field(description="By the first seed's model; with `per_row`, for a tenth of the rows or more.")
    stability: float = Field(description="The share of seeds that select it.")
    baseline_probability: float = Field(description="Its probability with no rules.")


class CalibrationBin(Document):
    confidence: float
    accuracy: float
    rows: int = Field(description="Summed over seeds.")


class OperatingPoint(Document):
    """What a decision does with one class. Counts are means over seeds."""

    threshold: float | None
    precision: float | None
    recall: float
    flagged: float = Field(description="The rows that are given the class.")
    missed: float = Field(description="The rows of the class that are given another.")


class PrecisionRecall(Document):
    """The precision-recall curve of one class on validation or out-of-fold rows, never on test rows."""

    name: str
    rows: int
    reweighted: bool = Field(False, description="Whether the rows are weighted to match the classes' true shares.")
    positives: float = Field(description="The rows that have the class.")
    points: list[OperatingPoint] = Field(description="From the highest threshold to the lowest.")
    chosen: OperatingPoint = Field(description="The model's present decision. Its threshold is null.")


class NotableRow(Document):
    table: Literal["dataset", "validation"]
    row: int = Field(description="Counts the file's rows under the header from 0, empty ones included.")
    identifier: dict[str, str] = Field({}, description="The row's cell in the file's identifier column, if it has one.")
    cells: dict[str, str | float | None]
    label: str | None
    model: str
    probability: float
    rules: str | None = Field(description="The class that the combined rules favour.")
    fired: list[str] = Field(description="The rules that do not abstain on it.")
    reason: str


class Region(Document):
    when: str = Field(description="In the rule language.")
    share: float = Field(description="Of all rows: those in the region where the rules favour a class.")
    disagreement: float = Field(description="Of those rows: the ones where the model gives another.")
    model: str = Field(description="The class that the model mostly gives there.")
    rules: str
    model_right: int = Field(description="Labeled rows that side with the model where the two differ.")
    rules_right: int


class CurvePoint(Document):
    value: float
    score: float = Field(description="In the experiment's metric.")
    accuracy: float


class Sensitivity(Document):
    """Scores on validation or out-of-fold rows."""

    strength: list[CurvePoint]
    corruption: list[CurvePoint] = Field(description="Over the share of rules made to name another class.")


class SharePoint(Document):
    """Both networks trained on part of the labels, and evaluated on the same rows as the verdict, in its measure."""

    share: float
    labeled: int = Field(description="The rows, or sentences, that they trained on.")
    model: float
    baseline: float
    gain: float
    low: float
    high: float


class TaggedSentence(Document):
    """A sentence that the networks did not train on. It is never a test sentence."""

    words: list[str]
    labels: list[str]
    baseline: list[str]
    model: list[str]


class Metrics(Figures):
    """Flat figures are means over seeds. They are null until the run has succeeded."""

    status: Status
    error: str | None = None
    evaluated_on: Literal["test", "out_of_fold"] | None = None
    metric: Metric | None = Field(None, description="The metric of `model_score`, `baseline_score` and the verdict.")
    time: str | None = Field(None, description="The column that ordered the rows in time, whether given or detected.")
    verdict: Verdict | None = None
    never_predicted: list[str] | None = Field(None, description="Classes that some seed's model gives to no row.")
    decision: Decision | None = Field(None, description="The user's decision, with the threshold that was fitted.")
    scores: dict[Metric, Score] | None = Field(None, description="Every metric, by name.")
    intervals: dict[str, Bounds] | None = Field(None, description="Of 95% over rows and seeds, by the figure's name.")
    validation: Figures | None = None
    without_repeats: Figures | None = Field(None, description="If some test rows repeat labeled ones: on the others.")
    slices: list[SliceFigures] | None = None
    rules: list[RuleFigures] | None = None
    features: list[FeatureFigures] | None = None
    importances: dict[str, float] | None = Field(
        None, description="Each column's share of the contributions in the first seed's model, the largest first."
    )
    classes: list[ClassFigures] | None = None
    confusion: list[list[int]] | None = Field(
        None, description="Summed over seeds: a row per true class, a column per predicted one."
    )
    seeds: list[SeedFigures] | None = None
    calibration: list[CalibrationBin] | None = None
    precision_recall: list[PrecisionRecall] | None = Field(None, description="Of the decision's class and the rarest.")
    disagreements: list[NotableRow] | None = None
    regions: list[Region] | None = Field(None, description="Where the model and the rules disagree most.")
    label_next: list[NotableRow] | None = Field(None, description="The unlabeled rows most worth a label.")
    sensitivity: Sensitivity | None = None
    spans: list[ClassFigures] | None = Field(None, description="A tagger's figures for each type of span.")
    sentences: list[TaggedSentence] | None = None
    shares: list[SharePoint] | None = Field(None, description="The gain over shares of the training labels.")
    warnings: list[str] = []

    @property
    def multi_label(self) -> bool:
        return any(each.threshold is not None for each in self.classes or [])

    @property
    def infos(self) -> dict[Metric, MetricInfo]:
        """How to name and show each metric of this experiment."""
        return metric_infos(self.multi_label)


class Epoch(TypedDict):
    """One point of the training curves, as a mean over seeds. Accuracies are on validation rows."""

    epoch: int
    distill_weight: float | None
    supervised_loss: float
    distill_loss: float | None
    model_accuracy: float | None
    baseline_accuracy: float | None
    training_accuracy: NotRequired[float | None]
    model_score: NotRequired[float]
    """In the experiment's metric, where that chooses the epoch."""
    baseline_score: NotRequired[float]
