"""The parts of a result that are specific to distillation: rule statistics, notable rows and decision boundaries."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import bdtrc

from lnt.data.experiment_data import ExperimentData
from lnt.evaluation.intervals import Interval
from lnt.evaluation.notable_rows import RowReview
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.rule_table import followed
from lnt.methods.distillation.auto.claims import DEFAULT_TEMPERATURE
from lnt.methods.distillation.diagnostics import Vary, effects, sensitivity
from lnt.methods.distillation.shared import AppliedRules, DistilledFit, EncodedData
from lnt.methods.interface import Details, Evaluation
from lnt.spec.distill import DistillExperiment
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import RuleFigures, by_concern
from lnt.spec.plot_data import Plane, PlotData

_OVERSAMPLED_LEVEL = 0.01


def details(
    encoded: EncodedData,
    spec: DistillExperiment,
    rules: AppliedRules,
    evaluation: Evaluation[DistilledFit],
    vary: Vary,
    metric: Metric,
) -> Details:
    first, validation = evaluation.finals[0], evaluation.validation.get(spec.seeds[0])
    table = _rule_table(
        rules, evaluation.finals, effects(rules, vary, metric) if "ablation" in spec.diagnostics else {}
    )
    fields = {"rules": table, **_notable_rows(encoded, rules, first, validation)}
    if "sensitivity" in spec.diagnostics:
        fields["sensitivity"] = sensitivity(rules, vary, metric)
    plots = PlotData(plane=_plane(encoded, spec, first, table))
    warnings = [*rules.warnings, *first.warnings, *_broken_hard_rules(rules)]
    return Details(fields, warnings, plots, _class_shares(encoded.data, first))


def _broken_hard_rules(rules: AppliedRules) -> Iterator[str]:
    labels = rules.data.answers(rules.data.first_split.known)
    for rule in rules.firings.rules:
        if rule.formula and rule.formula.hard and rule.weight and (broken := np.sum(~rule.formula.holds(labels))):
            yield (
                f"{broken:,} of {labels.shape[1]:,} labeled rows break the hard rule {rule.name!r}, and the model can "
                "never give such labels. Correct them, or make the rule soft."
            )


def _class_shares(data: ExperimentData, first: DistilledFit) -> list[float] | None:
    """The user's class prior, or else the teacher's estimate, if the labels are clearly no random draw from it."""
    if data.schema.space.multi_label:
        return None
    split, shares = data.first_split, data.schema.class_prior
    # A validation table is better evidence of the shares than the teacher's estimate is.
    if not shares and not len(split.validation):
        shares = list(first.chosen.get("class_prior", {}).values())
    labels = data.labels[split.known[data.can_evaluate(split.known)]]
    if not shares or not len(labels):
        return None
    counts = np.bincount(labels[labels >= 0], minlength=len(shares))
    chance_of_so_many = bdtrc(counts - 1, counts.sum(), shares)
    return shares if chance_of_so_many.min() * len(shares) < _OVERSAMPLED_LEVEL else None


def _plane(
    encoded: EncodedData, spec: DistillExperiment, first: DistilledFit, table: list[RuleFigures]
) -> Plane | None:
    if first.baseline is None:
        return None
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is run"
    stated = {rule.name: rule for index, rule in enumerate(spec.rules) if index not in first.copies}
    return encoded.plane_tracer.plane(
        baseline=first.baseline.predict_proba,
        model=first.model.predict_proba,
        decision_rules=first.decision_rules,
        rules=[stated[rule.name] for rule in by_concern(table) if rule.name in stated],
        temperature=spec.hyperparameters.rule_temperature or DEFAULT_TEMPERATURE,
    )


def _rule_table(rules: AppliedRules, seeds: Sequence[DistilledFit], gains: dict[int, Interval]) -> list[RuleFigures]:
    """Each rule's statistics, with how often the models follow it and the weight that the teacher learned for it."""
    space, answers = rules.firings.space, [seed.model.decision_rule.output(seed.log_probs).predicted for seed in seeds]
    predicted = np.zeros((len(rules.data.labels), space.size), np.float32)
    for seed, answer in zip(seeds, answers, strict=True):
        predicted[seed.rows] += space.one_hot(answer)
    predicted = predicted[rules.data.non_test_rows]
    agreeing = followed(rules.non_test_firings, (predicted / space.group_sums(predicted)).T) / len(predicted)
    table = [row.model_copy() for row in rules.table]
    for index, row in enumerate(table):
        if effect := gains.get(index):
            row.effect, row.effect_low, row.effect_high = effect.gain, effect.low, effect.high
        if not row.coverage:
            continue
        if formula := rules.firings.rules[index].formula:
            agreeing[index] = fmean(formula.holds(answer).mean() for answer in answers)
        row.agreement = min(float(agreeing[index]) / row.coverage, 1.0)
        if learned := [seed.trust.get(index, (0.0, None)) for seed in seeds if seed.trust is not None]:
            row.learned_weight = fmean(weight for weight, _ in learned)
            temperatures = [temperature for _, temperature in learned if temperature]
            row.learned_temperature = fmean(temperatures) if temperatures else None
            row.flags = row.flags + ["silenced"] * (not row.learned_weight)
    return table


def _notable_rows(
    encoded: EncodedData, rules: AppliedRules, first: DistilledFit, validation: Predictions | None
) -> dict[str, Any]:
    """From the first seed's model. For a labeled row it uses the held-out prediction, if there is one."""
    order = np.argsort(first.rows)
    rows, log_probs = first.rows[order], first.log_probs[..., order]
    if validation is not None:
        log_probs[..., np.searchsorted(rows, validation.rows)] = validation.model.log_probs
    predicted = first.model.decision_rule.output(log_probs).predicted
    review, finder = (
        RowReview(encoded.data, rules.firings, rows, log_probs, predicted, first.rule_classes[..., rows]),
        encoded.region_finder,
    )
    return {
        "disagreements": review.disagreements(),
        "label_next": review.label_next(np.array([not row.support for row in rules.table], bool)),
        "regions": finder.regions(review.names, *review.codes[:, finder.sample]),
    }
