"""The `Method` that runs rule distillation. Experiments on the same rows share features and train together."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial

import polars as pl

from lnt.data.default_encoder import with_default_encoder
from lnt.data.experiment_data import load_data
from lnt.data.features.embeddings import embed
from lnt.data.splits import FEWEST_TO_EVALUATE, Trial
from lnt.data.table import Table
from lnt.errors import InputError, LntError
from lnt.evaluation.decisions import with_decisions
from lnt.evaluation.predictions import Predictions
from lnt.methods.distillation.auto.fitting import fit_auto
from lnt.methods.distillation.checking import VARIANTS_AT_ONCE, check
from lnt.methods.distillation.fixed.fitting import fit_fixed
from lnt.methods.distillation.reporting import details
from lnt.methods.distillation.shared import AppliedRules, Candidate, DistilledFit, EncodedData, Fits, Teacher, Variant
from lnt.methods.interface import Details, Evaluation, Failure, FoldPolicy, Method, Progress, part_of
from lnt.spec.data import TableData
from lnt.spec.distill import DistillExperiment
from lnt.spec.metrics import Epoch
from lnt.spec.rules import guess_columns, hard_formulas, named_classes
from lnt.tasks.classification import Classification
from lnt.tasks.multi_label import MultiLabel

_TEACHERS: dict[str, Teacher] = {"auto": fit_auto, "fixed": fit_fixed}
_TEXTS_AT_ONCE = 20_000
_TEXTS_AS_SLOW_AS_TRAINING = 5_000
"""Embedding this many texts takes about as long as training. It only divides the progress bar between the two."""


class Distillation(Method[DistilledFit]):
    fold_policy = FoldPolicy(validates_itself=True)

    @staticmethod
    def batch_key(spec: DistillExperiment) -> Hashable:
        return (
            spec.model_dump_json(include={"data", "seeds", "metric"}),
            spec.chooses_encoder,
            guess_columns(spec.rules),
            hard_formulas(spec.rules),
            isinstance(spec.data, TableData) and frozenset(named_classes(spec.rules)),
        )

    def __init__(self, specs: Sequence[DistillExperiment], tables: Mapping[str, Table]) -> None:
        profiles = {reference: table.profile for reference, table in tables.items()}
        # Each distinct rule set is checked and applied once.
        keys = [spec.model_dump_json(include={"rules"}) for spec in specs]
        checked = {key: check(spec, profiles) for key, spec in dict(zip(keys, specs, strict=True)).items()}
        schema, _ = checked[keys[0]]
        columns = [name for _, rules in checked.values() for name in rules.columns]
        data = load_data(specs[0].data, schema, tables, specs[0].seeds, columns)
        self.data = data = with_default_encoder(data) if specs[0].chooses_encoder else data
        self.chosen = {"encoder": data.schema.encoder} if data.schema.encoder else {}
        applied = {
            key: AppliedRules(rules.apply(data.frame), data, rules.warnings) for key, (_, rules) in checked.items()
        }
        self._specs, self._rules, self._encoded_data = specs, [applied[key] for key in keys], EncodedData(data)
        self.task = self._task_with(self._rules[0])

    def _task_with(self, rules: AppliedRules) -> Classification:
        schema, metric = self._encoded_data.data.schema, self._specs[0].metric
        if schema.space.multi_label:
            return MultiLabel(schema.classes.names, metric, rules.hard_formulas)
        return Classification(schema.classes.names, metric)

    def fit(self, trials: Sequence[Trial], histories: Sequence[list[Epoch]], progress: Progress) -> Fits:
        progress = self._embed_texts(progress)
        # A cohort is a group of experiments whose hyperparameters are alike enough for them to train together.
        cohorts: dict[str, list[Candidate]] = defaultdict(list)
        for position, (spec, rules, history) in enumerate(zip(self._specs, self._rules, histories, strict=True)):
            cohorts[spec.hyperparameters.cohort].append(Candidate(position, spec, rules, history))
        finished = 0
        for cohort in cohorts.values():
            teacher = _TEACHERS[cohort[0].spec.hyperparameters.teacher]
            start, share = finished / len(self._specs), len(cohort) / len(self._specs)
            try:
                yield from teacher(self._encoded_data, trials, cohort, part_of(progress, start, share))
            except LntError as error:
                yield from (Failure(candidate.position, error) for candidate in cohort)
            finished += len(cohort)

    def keeps_likeliest_class(self, experiment: int) -> bool:
        return self._specs[experiment].hyperparameters.teacher == "fixed"

    def _embed_texts(self, progress: Progress) -> Progress:
        """Fill the cache of embeddings, which can take longer than training. Returns the progress of the rest."""
        data = self._encoded_data.data
        if not (encoder := data.schema.encoder):
            return progress
        texts = pl.concat(data.frame[name] for name in data.schema.text_features).fill_null("")
        share = len(texts) / (len(texts) + _TEXTS_AS_SLOW_AS_TRAINING)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = texts.slice(start, _TEXTS_AT_ONCE).to_list()
            embed(encoder, part, part_of(progress, share * start / len(texts), share * len(part) / len(texts)))
        return part_of(progress, share, 1 - share)

    def describe(self, experiment: int, evaluation: Evaluation[DistilledFit]) -> Details:
        spec, rules = self._specs[experiment], self._rules[experiment]
        return details(
            self._encoded_data,
            spec,
            rules,
            evaluation,
            partial(self._refitted, experiment, evaluation.trials),
            self.task.metric,
        )

    def _refitted(
        self, experiment: int, trials: Sequence[Trial], variants: Sequence[Variant]
    ) -> list[list[Predictions]]:
        """For each variant, the validation predictions of each seed after a new fit on all labels."""
        if self.data.can_evaluate(self.data.first_split.known).sum() < FEWEST_TO_EVALUATE:
            raise InputError(f"a diagnostic needs labels on {FEWEST_TO_EVALUATE} rows that were not chosen; label more")
        spec, keeps_likeliest = self._specs[experiment], self.keeps_likeliest_class(experiment)
        teacher, finals = _TEACHERS[spec.hyperparameters.teacher], [trial for trial in trials if trial.is_final]
        candidates = [
            Candidate(position, spec if strength is None else _with_strength(spec, strength), rules)
            for position, (rules, strength) in enumerate(variants)
        ]
        found: list[list[Predictions]] = [[] for _ in variants]
        for start in range(0, len(variants), VARIANTS_AT_ONCE):
            for fit in teacher(
                self._encoded_data, finals, candidates[start : start + VARIANTS_AT_ONCE], lambda _: None
            ):
                if isinstance(fit, Failure):
                    raise fit.error
                if fit.final and fit.final.validation:
                    rows, outputs = fit.final.validation
                    task = self._task_with(variants[fit.experiment][0])
                    decision_rules = (
                        {} if keeps_likeliest else task.decision_rules(fit.trial, fit.predict_unseen or fit.predict)
                    )
                    outputs = with_decisions(outputs, decision_rules)
                    predictions = self.task.predictions(self.data, rows, outputs)
                    found[fit.experiment].append(predictions.only(self.data.can_evaluate(rows)))
        return found


def _with_strength(spec: DistillExperiment, strength: float) -> DistillExperiment:
    changed = spec.hyperparameters.model_copy(update={"rule_strength": strength})
    return spec.model_copy(update={"hyperparameters": changed})
