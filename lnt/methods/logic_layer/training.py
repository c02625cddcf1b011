"""From logic-layer requests to results."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from itertools import chain

import numpy as np

from lnt.data.table import Table
from lnt.errors import LntError
from lnt.evaluation.plane import PlaneTracer, is_planar
from lnt.methods.interface import Result, Watcher, one_by_one
from lnt.methods.logic_layer import reporting
from lnt.methods.logic_layer.effects import ablations, affordable_rules, effect
from lnt.methods.logic_layer.fitting import Learner
from lnt.methods.logic_layer.judging import Judged, by_seed, marks
from lnt.methods.logic_layer.model import LogicManifest, LogicModel, StoredRule, Tagger
from lnt.methods.logic_layer.problem import Problem
from lnt.methods.logic_layer.rule_table import rule_table
from lnt.methods.logic_layer.study import Pair, Study, held_out
from lnt.spec.data import TaggingData
from lnt.spec.exhibits import Exhibits, Plane
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.spec.metrics import Epoch, RuleFigures, by_concern
from lnt.spec.rules import ConditionalRule, LinearRule
from lnt.training.devices import lean_cpu

SHARES = (0.05, 0.1, 0.2, 0.4)
_MOST_SWITCH_VALUES = 16


def train(
    specs: Sequence[LogicLayerExperiment], tables: Mapping[str, Table], watch: Watcher
) -> list[Result | LntError]:
    with lean_cpu():
        return one_by_one(_run, specs, tables, watch)


def _run(
    spec: LogicLayerExperiment, tables: Mapping[str, Table], history: list[Epoch], report: Callable[[float], None]
) -> Result:
    problem = Problem.prepare(spec, tables)
    whole, folds = problem.trials()
    judged, validated = (whole if len(rows) else folds for rows in (whole[0].judged_on, whole[0].validation))
    shares = SHARES if "shares" in spec.diagnostics else ()
    smaller = {share: [problem.with_share(trial, share) for trial in judged] for share in shares}
    done = 0

    def advance(steps: int) -> None:
        nonlocal done
        done += steps
        report(done / work)

    study = Study(problem, advance)
    ablated = affordable_rules(problem, study, validated, other_steps=study.steps(folds + whole))
    work = study.steps([*folds, *whole, *chain.from_iterable(smaller.values())])
    work += int(study.ablation_steps(validated)[ablated].sum())
    # Each pair is judged and dropped before the next trains, as many wide networks would fill memory.
    tested, seen, answers, models, chosen = [], [], [], {}, []
    for group in (folds, whole):
        for trial in group:
            pair = study.pair(trial, None if history else history)
            if group is judged:
                tested.append(Judged.of(problem, pair, trial.judged_on))
            if group is validated:
                seen.append(Judged.of(problem, pair, held_out(trial)))
                answers.append(ablations(study, pair, seen[-1], ablated))
            if trial is whole[0]:
                first = pair
            if group is whole:
                models[trial.seed] = _model(problem, pair.model)
                chosen.append({"seed": trial.seed, **vars(pair.model.recipe), "rho": models[trial.seed].rho})

    evaluated, validation = by_seed(tested), list(by_seed(seen).values())
    rho = np.mean([list(model.rho.values()) for model in models.values()], axis=0)
    effects = {rule: effect(seen, said) for rule, *said in zip(ablated, *answers, strict=True)}
    rules = rule_table(problem, first.model, validation, rho, effects)
    metrics = reporting.metrics(problem, evaluated, validation, rules)
    if shares:
        metrics.shares = [
            reporting.share_point(share, [Judged.of(problem, study.pair(trial), trial.judged_on) for trial in own])
            for share, own in smaller.items()
        ] + [reporting.share_point(1.0, tested)]
    if unmeasured := len(rules) - len(ablated):
        metrics.warnings.append(
            f"The effect of {unmeasured} of the {len(rules)} rules was not measured, as each takes more training. "
            'For all of them, give "diagnostics": ["ablation"].'
        )
    exhibits = Exhibits(plane=_plane(problem, first, rules))
    return Result(spec, metrics, history, chosen, models, marks(evaluated), exhibits)


def _plane(problem: Problem, first: Pair, table: list[RuleFigures]) -> Plane | None:
    """The rules act at prediction, so the model has a boundary only if they read no third column."""
    schema = problem.data.schema
    if problem.tagset or not is_planar(schema) or not set(problem.checked.plan.columns) <= set(schema.features):
        return None
    stated = {rule.name: rule for rule in problem.checked.rules if isinstance(rule, ConditionalRule | LinearRule)}
    return PlaneTracer(problem.data, first.trial.labeled).plane(
        baseline=_model(problem, first.baseline).predict_proba,
        model=_model(problem, first.model).predict_proba,
        rules=[stated[rule.name] for rule in by_concern(table) if rule.name in stated],
    )


def _model(problem: Problem, learner: Learner) -> LogicModel:
    source, schema, checked = problem.spec.data, problem.data.schema, problem.checked
    values = {name: list(schema.categories(name) or ()) for name in checked.plan.columns}
    manifest = LogicManifest(
        kind="tagger" if problem.tagset else "logic_layer",
        label=schema.label,
        classes=schema.classes.names,
        types={name: schema.types[name] for name in (*schema.features, *checked.plan.columns)},
        switches={name: own for name, own in values.items() if 0 < len(own) <= _MOST_SWITCH_VALUES},
        file_columns=source.columns if isinstance(source, TaggingData) else [],
        encoder=problem.encoder,
        hidden_dim=problem.spec.hyperparameters.hidden_dim,
        # The baseline has no rho, and so no rules.
        rules={
            name: StoredRule(formula=formula, rho=rho)
            for (name, formula), rho in zip(checked.formulas.items(), learner.rho.tolist(), strict=False)
        },
    )
    return (Tagger if problem.tagset else LogicModel)(manifest, deepcopy(learner.network).cpu())
