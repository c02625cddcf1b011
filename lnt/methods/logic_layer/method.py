"""The `Method` that runs a logic layer, for a table or for tagging."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from lnt.data.default_encoder import with_default_encoder
from lnt.data.sentences import Corpus
from lnt.data.splits import Rows, Trial
from lnt.data.table import Table
from lnt.evaluation.decisions import with_decisions
from lnt.evaluation.predictions import Output, Outputs, Predictions
from lnt.evaluation.summary_statistics import FigureValues
from lnt.methods.interface import Details, Evaluation, FinalFit, Fit, Method, Progress
from lnt.methods.logic_layer.ablation import affordable_rules, effect
from lnt.methods.logic_layer.learner import Learner
from lnt.methods.logic_layer.pair_trainer import Pair, PairTrainer
from lnt.methods.logic_layer.reporting import plane, sample_sentences, share_point, stored_model
from lnt.methods.logic_layer.rule_table import rule_table, violation_counts
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.spec.metrics import Epoch, SharePoint
from lnt.spec.plot_data import PlotData
from lnt.tasks.classification import Classification
from lnt.tasks.tagging import Tagging

SHARES = (0.05, 0.1, 0.2, 0.4)


@dataclass(frozen=True, kw_only=True)
class LogicFit(FinalFit):
    pair: Pair | None
    """It is kept for the first seed only, since many wide networks would fill memory."""


class LogicLayer(Method[LogicFit]):
    def __init__(self, specs: Sequence[LogicLayerExperiment], tables: Mapping[str, Table]) -> None:
        (self._spec,) = specs
        self._setup = LogicSetup(self._spec, tables)
        if self._setup.chooses_encoder:
            self._setup.data = with_default_encoder(self._setup.data)
        self.data = data = self._setup.data
        self.chosen = {"encoder": data.schema.encoder} if data.schema.encoder else {}
        classes = data.schema.classes.names
        self.task = (
            Tagging(data.tags, classes) if isinstance(data, Corpus) else Classification(classes, self._spec.metric)
        )
        self.fold_policy = self._setup.fold_policy
        self._ablations: dict[int, dict[int, list[Output]]] = {}
        """By rule and seed: the outputs of a model without the rule for the validation rows of each trial."""

    def fit(
        self, trials: Sequence[Trial], histories: Sequence[list[Epoch]], progress: Progress
    ) -> Iterator[Fit[LogicFit]]:
        setup, (history,), done = self._setup, histories, 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            progress(done / work)

        self._trainer = trainer = PairTrainer(setup, advance)
        validated = [trial for trial in trials if len(trial.validated_on)]
        ablated = affordable_rules(setup, trainer, validated, other_steps=trainer.steps(trials))
        self._ablations = {rule: defaultdict(list) for rule in ablated}
        work = trainer.steps([*trials, *chain.from_iterable(self._with_fewer_labels(trials).values())])
        work += int(trainer.ablation_steps(validated)[ablated].sum())
        # The first trial draws the training curve. Folds go first because they always have held-out rows for it.
        for trial in sorted(trials, key=lambda trial: trial.is_final):
            pair = trainer.pair(trial, None if history else history)
            if len(trial.validated_on):
                self._ablate(pair)
            yield Fit(trial, partial(pair.predict, setup.encoded), self._final(pair) if trial.is_final else None)

    def _ablate(self, pair: Pair) -> None:
        for rule, by_seed in self._ablations.items():
            by_seed[pair.trial.seed].append(self._validation_output(pair.trial, self._trainer.without(pair, rule)))

    def _validation_output(self, trial: Trial, learner: Learner) -> Output:
        def predict(rows: Rows) -> Outputs:
            return {"model": learner.output(self._setup.encoded.examples(rows))}

        output = with_decisions(predict(trial.validated_on), self.task.decision_rules(trial, predict))["model"]
        # An output is kept for every rule, and a tagger's probabilities would fill memory.
        return Output(output.predicted.astype(np.int16)) if self._setup.is_tagging else output

    def _final(self, pair: Pair) -> LogicFit:
        model, is_first = stored_model(self._setup, pair.model), pair.trial.seed == self._spec.seeds[0]
        return LogicFit(
            model=model, chosen={**vars(pair.model.settings), "rho": model.rho}, pair=pair if is_first else None
        )

    def _with_fewer_labels(self, trials: Sequence[Trial]) -> dict[float, list[Trial]]:
        """The trials of the `shares` diagnostic, by the share of the labels that they keep."""
        shares = SHARES if "shares" in self._spec.diagnostics else ()
        evaluated = [trial for trial in trials if trial.is_evaluated]
        return {share: [self._setup.with_share(trial, share) for trial in evaluated] for share in shares}

    def figures(self, predictions: Predictions) -> FigureValues:
        counts = violation_counts(self._setup.encoded, predictions)
        return {f"{name}_violations": count.violations for name, count in counts.items()}

    def describe(self, experiment: int, evaluation: Evaluation[LogicFit]) -> Details:
        setup, first, validation = self._setup, evaluation.finals[0].pair, list(evaluation.validation.values())
        assert first is not None
        rho = np.mean([list(final.model.rho.values()) for final in evaluation.finals], axis=0)
        effects = {
            rule: effect(self.task.metric, evaluation.validation, without) for rule, without in self._ablations.items()
        }
        rules = rule_table(setup, first.model, validation, rho, effects)
        fields: dict[str, Any] = {"rules": rules}
        if setup.is_tagging:
            fields["sentences"] = sample_sentences(setup, validation[0])
        if "shares" in self._spec.diagnostics:
            fields["shares"] = list(self._share_curve(evaluation))
        warnings = list(setup.checked.compiled.plan.warnings)
        if setup.is_tagging and len(first.trial.unlabeled) and not self._trainer.self_trains(first.trial):
            warnings.append(
                f"The model did not train on the {len(first.trial.unlabeled):,} unlabeled words. That takes at least "
                f"as many as the {len(first.trial.labeled):,} labeled ones."
            )
        if unmeasured := len(rules) - len(effects):
            warnings.append(
                f"The effect of {unmeasured} of the {len(rules)} rules was not measured, as each takes more training. "
                'For all of them, give "diagnostics": ["ablation"].'
            )
        return Details(
            fields, warnings, PlotData(plane=plane(setup, first, evaluation.finals[0].decision_rules, rules))
        )

    def _share_curve(self, evaluation: Evaluation[LogicFit]) -> Iterator[SharePoint]:
        point, encoded = partial(share_point, self._setup, self.task.metric), self._setup.encoded
        for share, trials in self._with_fewer_labels(evaluation.trials).items():
            fits = (Fit[LogicFit](trial, partial(self._trainer.pair(trial).predict, encoded)) for trial in trials)
            yield point(share, trials, evaluation.evaluate(fits))
        yield point(1.0, [trial for trial in evaluation.trials if trial.is_evaluated], evaluation.evaluated)
