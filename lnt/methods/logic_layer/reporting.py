"""Assembling a logic layer's metrics."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from lnt.evaluation.figures import mean_figures
from lnt.evaluation.report import metrics_document
from lnt.methods.logic_layer.judging import Judged, by_seed, judge
from lnt.methods.logic_layer.lexicon import Lexicon
from lnt.methods.logic_layer.problem import Problem
from lnt.spec.metrics import Metrics, RuleFigures, SeedFigures, SharePoint, TaggedSentence

_SENTENCES_SHOWN = 8
_EASILY_READ = 25


def share_point(share: float, parts: Sequence[Judged]) -> SharePoint:
    seeds = list(by_seed(parts).values())
    return SharePoint(
        share=share,
        labeled=round(fmean(len(part.problem.stage.examples(part.trial.labeled)) for part in parts)),
        model=fmean(seed.scores(seed.classes["model"]).mean() for seed in seeds),
        baseline=fmean(seed.scores(seed.classes["baseline"]).mean() for seed in seeds),
        **judge(seeds).model_dump(include={"gain", "low", "high"}),
    )


def metrics(
    problem: Problem, seeds: Mapping[int, Judged], validation: Sequence[Judged], rules: list[RuleFigures]
) -> Metrics:
    schema, repeated = problem.data.schema, problem.data.repeated
    document = metrics_document(
        {seed: own.seen for seed, own in seeds.items()},
        "test" if problem.spec.data.test else "out_of_fold",
        [own.seen for own in validation],
        schema.classes.names,
        rules,
        [*schema.warnings, *problem.data.warnings, *problem.checked.plan.warnings],
        repeated,
    )
    figures = [SeedFigures(seed=seed, **vars(own.figures)) for seed, own in seeds.items()]
    own_fields = vars(mean_figures(figures)) | {
        "seeds": figures,
        "validation": mean_figures([own.figures for own in validation]),
    }
    if repeated is None:
        own_fields["verdict"] = judge(list(seeds.values()))
    elif not repeated.all():
        fresh = [own.only(~repeated) for own in seeds.values()]
        verdict = judge(fresh)
        verdict.summary += f" {document.warnings[0]}"
        own_fields |= {"verdict": verdict, "without_repeats": mean_figures([own.figures for own in fresh])}
    if problem.tagset:
        own_fields["spans"] = problem.tagset.figures([own.spans(own.classes["model"]) for own in seeds.values()])
        own_fields["sentences"] = _sentences(problem, validation[0])
    return document.model_copy(update=own_fields)


def _sentences(problem: Problem, judged: Judged) -> list[TaggedSentence]:
    """The first short ones on which the two networks differ, whichever of them is right."""
    assert isinstance(problem.encoder, Lexicon)
    tags, words = np.array(problem.data.schema.classes.names), problem.data.frame[problem.encoder.words]
    model, baseline, labels = (tags[judged.classes[name]] for name in ("model", "baseline", "label"))
    sentences = np.split(np.arange(len(judged.rows)), np.flatnonzero(np.diff(judged.seen.groups)) + 1)
    sentences.sort(key=lambda own: (max(len(own), _EASILY_READ), (model[own] == baseline[own]).all()))
    return [
        TaggedSentence(
            words=words[judged.rows[own]].cast(str).to_list(),
            labels=labels[own].tolist(),
            baseline=baseline[own].tolist(),
            model=model[own].tolist(),
        )
        for own in sentences[:_SENTENCES_SHOWN]
    ]
