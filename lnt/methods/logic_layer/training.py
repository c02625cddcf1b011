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
from lnt.methods.logic_layer.fitting import Learner
from lnt.methods.logic_layer.judging import Judged, by_seed, marks
from lnt.methods.logic_layer.model import LogicManifest, LogicModel, StoredRule, Tagger
from lnt.methods.logic_layer.problem import Problem
from lnt.methods.logic_layer.rule_table import added_effects, rule_table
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
    ablated = validated if _ablates(problem, len(validated), networks=2 * len(whole + folds)) else []
    done = 0

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        report(done / work)

    study = Study(problem, advance)
    work = study.work([*folds, *whole, *chain.from_iterable(smaller.values())], ablated)
    # Each pair is judged and dropped before the next trains, as many wide networks would fill memory.
    tested, seen, effects, models, chosen = [], [], [], {}, []
    for group in (folds, whole):
        for trial in group:
            pair = study.pair(trial, None if history else history)
            if group is judged:
                tested.append(Judged.of(problem, pair, trial.judged_on))
            if group is validated:
                seen.append(Judged.of(problem, pair, held_out(trial)))
                effects.append(_trained_effects(study, pair, seen[-1]) if ablated else added_effects(pair, seen[-1]))
            if trial is whole[0]:
                first = pair
            if group is whole:
                models[trial.seed] = _model(problem, pair.model)
                chosen.append({"seed": trial.seed, **vars(pair.model.recipe), "rho": models[trial.seed].rho})

    evaluated, validation = by_seed(tested), list(by_seed(seen).values())
    rho = np.mean([list(model.rho.values()) for model in models.values()], axis=0)
    rules = rule_table(problem, first.model, validation, rho, np.average(effects, 0, [len(own.rows) for own in seen]))
    metrics = reporting.metrics(problem, evaluated, validation, rules)
    if shares:
        metrics.shares = [
            reporting.share_point(share, [Judged.of(problem, study.pair(trial), trial.judged_on) for trial in own])
            for share, own in smaller.items()
        ] + [reporting.share_point(1.0, tested)]
    exhibits = Exhibits(plane=_plane(problem, first, rules))
    return Result(spec, metrics, history, chosen, models, marks(evaluated), exhibits)


def _ablates(problem: Problem, held_out_sets: int, networks: int) -> bool:
    """Whether effects come from training without each rule. For a lone rule, the baseline is that network.

    Laying rules over the baseline is cheaper, but can misjudge a rho that was not chosen for it, even in sign.
    """
    rules = problem.checked.rules
    affordable = len(rules) * held_out_sets <= networks
    needed = any(rule.rho != "auto" for rule in rules)
    return "ablation" in problem.spec.diagnostics or len(rules) == 1 or (needed and affordable)


def _plane(problem: Problem, first: Pair, table: list[RuleFigures]) -> Plane | None:
    """The rules act at prediction, so the model has a boundary only if they read no third column."""
    schema = problem.task.schema
    if problem.tagset or not is_planar(schema) or not set(problem.checked.plan.columns) <= set(schema.features):
        return None
    stated = {rule.name: rule for rule in problem.checked.rules if isinstance(rule, ConditionalRule | LinearRule)}
    return PlaneTracer(problem.task, first.trial.labeled).plane(
        baseline=_model(problem, first.baseline).predict_proba,
        model=_model(problem, first.model).predict_proba,
        rules=[stated[rule.name] for rule in by_concern(table) if rule.name in stated],
    )


def _trained_effects(study: Study, pair: Pair, judged: Judged) -> list[float]:
    """What is lost by training without each rule."""
    examples = judged.problem.stage.examples(judged.rows)
    others = (study.without(pair, rule).logits(examples) for rule in range(len(pair.model.rho)))
    return [judged.score(judged.classes["model"]) - judged.score(own.argmax(dim=1).cpu().numpy()) for own in others]


def _model(problem: Problem, learner: Learner) -> LogicModel:
    data, schema, checked = problem.spec.data, problem.task.schema, problem.checked
    values = {name: list(schema.categories(name) or ()) for name in checked.plan.columns}
    manifest = LogicManifest(
        kind="tagger" if problem.tagset else "logic_layer",
        label=schema.label,
        classes=schema.classes.names,
        types={name: schema.types[name] for name in (*schema.features, *checked.plan.columns)},
        switches={name: own for name, own in values.items() if 0 < len(own) <= _MOST_SWITCH_VALUES},
        file_columns=data.columns if isinstance(data, TaggingData) else [],
        encoder=problem.encoder,
        hidden_dim=problem.spec.hyperparameters.hidden_dim,
        # The baseline has no rho, and so no rules.
        rules={
            name: StoredRule(formula=formula, rho=rho)
            for (name, formula), rho in zip(checked.formulas.items(), learner.rho.tolist(), strict=False)
        },
    )
    return (Tagger if problem.tagset else LogicModel)(manifest, deepcopy(learner.network).cpu())
