"""Whether a default run finds a rare class from 150 labels, and how often rules that fire at random seem to help."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import lnt
from benchmarks.harness import options
from lnt.evaluation.intervals import Interval
from lnt.evaluation.verdict import verdict
from lnt.spec.metrics import Metrics

TASKS = ("lending_club", "stroke", "ai4i", "hypothyroid")


def run(folder: Path, draw: int, metric: str, random_rules: bool = False, with_test: bool = True) -> Metrics:
    """A random rule reads a column of noise that the model cannot see, and names a class at random."""
    random = np.random.default_rng(draw)
    noise = [f"noise_{index}" for index in range(random.integers(3, 16) * random_rules)]
    pool, test = (
        frame.with_columns(**{name: random.random(len(frame)) for name in noise})
        for frame in (pl.read_csv(folder / name, infer_schema=False) for name in ("pool.csv", "test.csv"))
    )
    classes = sorted(set(pool["label"]))
    rules = [
        {"when": f"{name} < {random.uniform(0.05, 0.4):.3f}", "then": str(random.choice(classes))} for name in noise
    ] or json.loads((folder / "rules.json").read_text())
    labeled = pool.with_columns(pl.when(pl.Series(random.permutation(len(pool)) < 150)).then("label"))
    data = {"dataset": labeled, "classes": classes, "ignore": noise} | ({"test": test} if with_test else {})
    return lnt.run({"data": data, "rules": rules, "metric": metric}).metrics


def show_rare_class(task: str, draw: int, metrics: Metrics) -> None:
    rare = min(metrics.classes, key=lambda figures: figures.support)
    sides = {
        "model": (rare.precision or 0, rare.recall),
        "baseline": (rare.baseline_precision or 0, rare.baseline_recall),
    }
    found = (f"{name} recall {r:.0%}, F1 {2 * p * r / (p + r or 1):.0%}" for name, (p, r) in sides.items())
    print(
        f"{task}, draw {draw}, {rare.name!r}:",
        "; ".join(found),
        f"{metrics.verdict.outcome} {metrics.verdict.gain:+.3f}",
        flush=True,
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--draws", type=int, default=5, help="Of the labels, for each task with its own rules.")
    parser.add_argument("--trials", type=int, default=200, help="Runs with random rules. A fifth have no test table.")
    parser.add_argument("--metric", default="macro_f1")
    given = parser.parse_args()
    suite, helped = given.shared / "data" / "suite", Counter()
    for task in TASKS:
        for draw in range(given.draws):
            show_rare_class(task, draw, run(suite / task, draw, given.metric))
    for trial in range(given.trials):
        metrics = run(
            suite / TASKS[trial % len(TASKS)], 100 + trial, given.metric, random_rules=True, with_test=trial % 5 < 4
        )
        for metric, score in metrics.scores.items():
            if score.gain is not None:
                helped[metric] += verdict(metric, Interval(score.gain, score.low, score.high)).outcome == "helped"
        if (trial + 1) % 20 == 0 or trial + 1 == given.trials:
            print(f"Of {trial + 1} runs for {given.metric} with random rules, clear gains:", dict(helped), flush=True)


if __name__ == "__main__":
    main()
