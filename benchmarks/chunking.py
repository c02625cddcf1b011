"""Chunking CoNLL-2000 with and without rules: the gain over shares of the data, and what rules add to a step."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import lnt
from benchmarks.harness import options
from lnt.experiment.trials import plan_trials
from lnt.methods.logic_layer.learner import Learner
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.running import load_experiment
from lnt.spec.logic_layer import LogicLayerExperiment
from lnt.training.devices import single_threaded
from tests.support import ROOT

RULES = json.loads((ROOT / "examples/logic_layer/chunking_rules.json").read_text())
FIVE_PERCENT = 447


def experiment(source: Path, folder: Path, design: bool, **data: Any) -> dict[str, Any]:
    """For design, a tenth of the training sentences stands in for the test file."""
    sentences = (source / "train.txt").read_text().strip().split("\n\n")
    aside = set(np.random.default_rng(1).permutation(len(sentences))[: design * len(sentences) // 10].tolist())
    train, test = folder / "train.conll", folder / "test.conll"
    train.write_text("\n\n".join(own for at, own in enumerate(sentences) if at not in aside))
    test.write_text("\n\n".join(sentences[at] for at in sorted(aside)) or (source / "test.txt").read_text())
    files = {"dataset": train, "test": test, "columns": ["word", "pos", "label"], "ignore": ["pos"]}
    return {"kind": "logic_layer", "data": files | data, "rules": RULES, "seeds": [0, 1, 2]}


def curve(spec: dict[str, Any]) -> None:
    for point in lnt.run(spec | {"diagnostics": ["shares"]}).metrics.shares or []:
        print(
            f"{point.share:4.0%} ({point.labeled:,} sentences): {100 * point.baseline:.2f} without rules, "
            f"{100 * point.model:.2f} with; gain {100 * point.gain:+.2f} ({100 * point.low:+.2f} to "
            f"{100 * point.high:+.2f})"
        )


def report(spec: dict[str, Any]) -> None:
    metrics = lnt.run(spec | {"diagnostics": ["ablation"]}).metrics
    for seed in metrics.seeds or []:
        print(f"seed {seed.seed}: {seed.baseline_f1:.2%} without rules, {seed.model_f1:.2%} with")
    print(f"mean: {metrics.baseline_f1:.2%} without rules, {metrics.model_f1:.2%} with")
    print(metrics.verdict and metrics.verdict.summary)
    print(*(f"{name} violations {metrics[f'{name}_violations']:.2%}" for name in ("baseline", "model", "label")))
    for rule in metrics.rules or []:
        print(f"{rule.name:20} holds {rule.accuracy:.1%}, rho {rule.learned_weight:.1f}, effect {rule.effect:+.2%}")


def step(spec: dict[str, Any]) -> None:
    """The networks take turns on the same batches, so that any noise of the machine falls on them all."""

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
    parser.add_argument("what", choices=["curve", "few", "few-with-pos", "step"])
    parser.add_argument("--design", action="store_true", help="judge on a tenth of the training file")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def spec(**data: Any) -> dict[str, Any]:
            return experiment(given.shared / "data/conll2000", Path(folder), given.design, **data)

        match given.what:
            case "curve":
                curve(spec())
            case "few":
                report(spec(labeled=FIVE_PERCENT))
            case "few-with-pos":
                report(spec(labeled=FIVE_PERCENT, ignore=[]))
            case "step":
                step(spec(labeled=FIVE_PERCENT))
                step(spec())


if __name__ == "__main__":
    main()
