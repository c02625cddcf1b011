"""Chunking CoNLL-2000 with and without rules: the gain over shares of the data, and what rules add to a step."""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import lnt
from benchmarks.harness import options
from lnt.data.sentences import first_sentences
from lnt.experiment.trials import plan_trials
from lnt.methods.logic_layer.learner import Learner
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.report.formatting import effect, effect_range, percent
from lnt.running import load_experiment
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.training.devices import single_threaded
from tests.support import ROOT

RULES = json.loads((ROOT / "examples/logic_layer/chunking_rules.json").read_text())
PLAIN_RULES = [
    {"name": "nouns", "when": "pos[t] in ('NN', 'NNS', 'NNP', 'NNPS')", "then": ["B-NP", "I-NP"]},
    {"name": "verbs", "when": "pos[t] in ('VB', 'VBD', 'VBG', 'VBN', 'VBP', 'VBZ')", "then": ["B-VP", "I-VP"]},
    {"name": "order", "formula": "forall t: label[t-1] == 'O' -> label[t] != 'I-NP'"},
]
POOR_RULES = [
    {"name": "wrong", "when": "pos[t] in ('NN', 'NNS')", "then": ["B-VP", "I-VP"]},
    {"name": "too_strong", "when": "pos[t] in ('NN', 'NNS', 'NNP', 'JJ')", "then": "B-NP"},
    {"name": "irrelevant", "when": "length(word[t]) % 2 == 0", "then": "I-NP"},
    {"name": "rare_and_wrong", "when": "pos[t] in ('UH', 'FW', 'SYM', 'WP$')", "then": "B-PP"},
    {"name": "wrong_order", "formula": "forall t: label[t-1] == 'B-NP' -> label[t] != 'I-NP'"},
    {"name": "half_true_order", "formula": "forall t: label[t-1] == 'I-NP' -> label[t] == 'I-NP'"},
]
RULE_SETS = {"tuned": RULES, "plain": PLAIN_RULES, "poor": POOR_RULES, "none": []}
FIVE_PERCENT = 447


def experiment(given: argparse.Namespace, folder: Path, labeled: int | None) -> dict[str, Any]:
    """For design, a tenth of the training sentences stands in for the test file."""
    source = given.shared / "data/conll2000"
    sentences = np.array((source / "train.txt").read_text().strip().split("\n\n"), object)
    aside = np.sort(np.random.default_rng(1).permutation(len(sentences))[: given.design * len(sentences) // 10])
    training = np.delete(sentences, aside)
    if labeled and given.no_unlabeled:
        numbers = np.arange(len(training))
        training = training[first_sentences(numbers, numbers, labeled)]
    train, test = folder / "train.conll", folder / "test.conll"
    train.write_text("\n\n".join(training))
    test.write_text("\n\n".join(sentences[aside]) or (source / "test.txt").read_text())
    data = {"dataset": train, "test": test, "columns": ["word", "pos", "label"], "labeled": labeled}
    data |= {"ignore": [] if given.with_pos else ["pos"], "encoder": given.encoder}
    seeds = [100 * given.design + seed for seed in range(given.seeds)]
    return {"kind": "logic_layer", "data": data, "rules": RULE_SETS[given.rules], "seeds": seeds}


def curve(spec: dict[str, Any]) -> None:
    for point in lnt.run(spec | {"diagnostics": ["shares"]}).metrics.shares or []:
        print(
            f"{point.share:4.0%} ({point.labeled:,} sentences): {100 * point.baseline:.2f} without rules, "
            f"{100 * point.model:.2f} with; gain {100 * point.gain:+.2f} ({100 * point.low:+.2f} to "
            f"{100 * point.high:+.2f})"
        )


def report(spec: dict[str, Any]) -> None:
    metrics = lnt.run(spec).metrics
    for seed in metrics.seeds or []:
        print(f"seed {seed.seed}: {seed.baseline_f1:.2%} without rules, {seed.model_f1:.2%} with")
    print(f"mean: {metrics.baseline_f1:.2%} without rules, {metrics.model_f1:.2%} with")
    print(metrics.verdict and metrics.verdict.summary)
    print(*(f"{name} violations {percent(metrics[f'{name}_violations'])}" for name in ("baseline", "model", "label")))
    for rule in metrics.rules or []:
        shown = f"{effect(rule, 'span_f1')} ({effect_range(rule, 'span_f1')})"
        print(f"{rule.name:20} holds {percent(rule.accuracy)}, rho {rule.learned_weight:.1f}, effect {shown}")


def step(spec: dict[str, Any]) -> None:
    """The networks take turns on the same batches, so that any noise of the machine falls on them all.

    They have word vectors only if `--encoder` names some. A step is quicker without, so the rules' share is larger.
    """

    def prepared(rho: float | str) -> LogicSetup:
        loaded, tables = load_experiment(spec | {"rules": [rule | {"rho": rho} for rule in RULES]})
        assert isinstance(loaded, LogicLayerExperiment)
        return LogicSetup(loaded, tables)

    setup, rho = prepared(2.0), [2.0] * len(RULES)
    trial, random = plan_trials(setup.data, setup.fold_policy)[0], np.random.default_rng(0)
    learners = [Learner(setup, trial), Learner(setup, trial, rho), Learner(prepared("learned"), trial, rho)]
    examples, size = setup.encoded.examples(trial.labeled), learners[0].settings.batch_size
    batches = [batch for _ in range(8) for batch in examples.shuffled(size, random)][:200]
    seconds = np.empty((len(batches), len(learners)))
    with single_threaded():
        for at, batch in enumerate(batches):
            for arm in random.permutation(len(learners)):
                start = time.thread_time()
                learners[arm].step(batch)
                seconds[at, arm] = time.thread_time() - start
    plain, fixed, learned = 1e3 * seconds[30:].mean(axis=0)
    print(
        f"batches of {size}: {plain:.2f} ms a step; {len(RULES)} rules add {fixed / plain - 1:.1%} at a fixed rho, "
        f"and {learned / plain - 1:.1%} with a learned one"
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("what", choices=["curve", "few", "step"])
    parser.add_argument("--rules", choices=RULE_SETS, default="tuned")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-unlabeled", action="store_true", help="drop the sentences that have no labels")
    parser.add_argument("--with-pos", action="store_true", help="the network sees the parts of speech")
    parser.add_argument("--encoder", default="auto", help="for pretrained word vectors, or none")
    parser.add_argument("--design", action="store_true", help="judge on a tenth of the training file")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        spec = partial(experiment, given, Path(folder))
        match given.what:
            case "curve":
                curve(spec(None))
            case "few":
                report(spec(FIVE_PERCENT))
            case "step":
                step(spec(FIVE_PERCENT))
                step(spec(None))


if __name__ == "__main__":
    main()
