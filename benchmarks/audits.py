"""How often an audit of 40 rows finds a true gain, and how often its interval holds it, in every metric.

Each task of the suite is run with 50 labels and no test table. Its audits are then drawn many times, and labeled with
the true classes. The true gain is the one on all the unlabeled rows that the run kept, by the ordinary metrics.
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

import lnt
from benchmarks.accuracy import with_labels
from benchmarks.harness import markdown_table, options
from lnt.evaluation.audits.estimation import round_intervals
from lnt.evaluation.audits.sampling import Sample
from lnt.evaluation.intervals import Interval
from lnt.evaluation.metrics import gain
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.verdict import verdict
from lnt.experiment.predictions_file import from_parquet, to_parquet
from lnt.experiment.scoring import HeldOut, score_fields
from lnt.spec.metric_info import RequestedMetric
from lnt.spec.metrics import Verdict
from lnt.tasks.classification import Classification

ROUNDS, REAL_GAIN = [40, 80, 160], 0.03


def trained(folder: Path, draw: int, kept: Path) -> HeldOut:
    """A run's predictions, with the true labels of its unlabeled rows filled in."""
    pool, file = pl.read_csv(folder / "pool.csv", infer_schema=False), kept / f"{folder.name}-{draw}.parquet"
    classes = sorted(set(pool["label"]))
    if not file.exists():
        data = {"dataset": with_labels(pool, draw), "classes": classes}
        rules = json.loads((folder / "rules.json").read_text())
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(to_parquet(lnt.run({"data": data, "rules": rules, "seeds": [0]}).held_out))
    held_out = from_parquet(file.read_bytes())
    labels = np.searchsorted(classes, pool["label"].to_numpy())[held_out.unlabeled.rows]
    return replace(held_out, unlabeled=replace(held_out.unlabeled, labels=labels))


def for_accuracy(held_out: HeldOut) -> HeldOut:
    """A run for accuracy predicts the likeliest class, where one for macro-F1 favours the rare classes."""

    def likeliest(rows: Predictions) -> Predictions:
        outputs = {name: rows.outputs[name].likeliest(rows.outputs[name].log_probs) for name in ("model", "baseline")}
        return replace(rows, outputs=outputs)

    evaluated = {seed: likeliest(rows) for seed, rows in held_out.evaluated.items()}
    return replace(held_out, evaluated=evaluated, validation={}, unlabeled=likeliest(held_out.unlabeled))


def audits(metric: RequestedMetric, held_out: HeldOut, repeats: int) -> Iterator[dict[str, Any]]:
    pair = held_out.unlabeled
    truth = gain(metric, [pair]).gain
    own = score_fields(Classification(pair.classes, metric), held_out)["verdict"]
    right = "helped" if truth > 0 else "hurt"

    def audited(rounds: list[int], random: np.random.Generator) -> list[Verdict]:
        sample = Sample.draw(metric, pair, rounds[0], random)
        ends = sorted({min(end, sample.size) for end in rounds} - {0})
        return [
            verdict(metric, each) for each in round_intervals(sample, sample.pair.labels, ends) or [Interval(0, 0, 0)]
        ]

    for repeat in range(repeats):
        random = np.random.default_rng(repeat)
        first = (rounds := audited(ROUNDS, random))[0]
        real = abs(truth) >= REAL_GAIN
        yield {
            "holds": first.low <= truth <= first.high,
            "holds in every round": all(each.low <= truth <= each.high for each in rounds),
            "found without": own.outcome == right if real else None,
            "found": first.outcome == right if real else None,
            "found by 160": min(rounds, key=lambda each: each.high - each.low).outcome == right if real else None,
            "found as offered": audited([own.audit_rows], random)[0].outcome == right
            if real and own.audit_rows
            else None,
            "width": first.high - first.low,
            "offered": own.audit_rows,
            "real": real,
        }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--tasks", nargs="+", help="the default is all of them")
    parser.add_argument("--metrics", nargs="+", default=get_args(RequestedMetric))
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="a folder for the runs' predictions, so that they are trained once")
    given = parser.parse_args()
    suite = given.shared / "data/suite"
    # banking77 has more classes than labels, and reuters has several labels in a row.
    tasks = given.tasks or sorted({path.parent.name for path in suite.glob("*/rules.json")} - {"banking77", "reuters"})
    with tempfile.TemporaryDirectory() as scratch:
        runs = {
            (task, draw): trained(suite / task, draw, given.keep or Path(scratch))
            for task in tasks
            for draw in given.draws
        }
    shares = ["holds", "holds in every round", "found without", "found", "found by 160", "found as offered"]
    print_row = markdown_table("metric", "runs with a real gain", *shares, "width", "offered", "holds least on")
    for metric in given.metrics:
        found = pl.DataFrame(
            (
                {"task": task, **audit}
                for (task, _), run in runs.items()
                for audit in audits(metric, for_accuracy(run) if metric == "accuracy" else run, given.repeats)
            ),
            infer_schema_length=None,
        )
        worst, held = found.group_by("task").agg(pl.mean("holds")).sort("holds", "task").row(0)
        print_row(
            metric,
            f"{found['real'].sum() // given.repeats} of {len(runs)}",
            *(f"{found[name].mean():.1%}" if found[name].count() else "" for name in shares),
            f"{found['width'].median():.3f}",
            f"{found['offered'].median() or 0:.0f}",
            f"{worst}, {held:.0%}",
        )


if __name__ == "__main__":
    main()
