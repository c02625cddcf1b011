"""Several labels a row: test macro-F1 beside logistic regressions, the gain from rules between classes, and time."""

import json
import tempfile
import time
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import lnt
from benchmarks import hierarchy
from benchmarks.accuracy import with_labels
from benchmarks.harness import markdown_table, options, run_peer
from lnt.methods.distillation.checking import check
from lnt.running import load_experiment

COUNTS = (50, 200)


class Task(NamedTuple):
    pool: pl.DataFrame
    test: pl.DataFrame
    rules: list[dict[str, Any]]
    classes: list[str]

    def spec(self, draw: int, count: int, more_rules: list[dict[str, Any]] | None = None) -> dict[str, Any]:
        data = {"dataset": with_labels(self.pool, draw, count), "test": self.test, "classes": self.classes}
        return {"data": data | {"multi_label": True}, "rules": self.rules + (more_rules or []), "seeds": [0]}


def reuters(shared: Path) -> Task:
    folder = shared / "data/suite/reuters"
    pool, test = (pl.read_csv(folder / name) for name in ("pool.csv", "test.csv"))
    classes = sorted({name for cell in pool["label"] for name in cell.split("|")})
    return Task(pool, test, json.loads((folder / "rules.json").read_text()), classes)


def tickets() -> Task:
    pool, test = hierarchy.tickets(4_000, seed=1), hierarchy.tickets(2_000, seed=2)
    return Task(pool, test, hierarchy.row_rules(), hierarchy.CLASSES)


def peer_scores(task: Task, python: str, draws: int) -> dict[str, dict[str, float]]:
    rows, (spec, tables) = pl.concat([task.pool, task.test]), load_experiment(task.spec(0, COUNTS[0]))
    _, rules = check(spec, {name: table.profile for name, table in tables.items()})
    arrays = (
        {"texts": np.array(rows["text"].to_list())} if "text" in rows else {"numbers": rows.drop("label").to_numpy()}
    )
    arrays["votes"] = (rules.apply(rows).truth.T > 0).astype(float)
    arrays["labels"] = np.array([[name in cell.split("|") for name in task.classes] for cell in rows["label"]])
    for count in COUNTS:
        labeled = (with_labels(task.pool, draw, count)["label"].is_not_null().arg_true() for draw in range(draws))
        arrays[f"labeled_{count}"] = np.array([each.to_numpy() for each in labeled])
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "task.npz"), pool_size=task.pool.height, **arrays)
        return run_peer(python, Path(__file__).with_name("multi_label_peer.py"), path)


def quality(given: Any) -> None:
    """The best peer is chosen on the test rows, which favours it. On tickets, lnt also gets the hard rules."""
    print_row = markdown_table("Task", "Labels", "lnt", "Without rules", "Best peer", "Which")
    for name, task, more in (
        ("reuters", reuters(given.shared), []),
        ("tickets", tickets(), hierarchy.class_rules(True)),
    ):
        peers = peer_scores(task, given.peers, given.draws)
        for count in COUNTS:
            runs = [lnt.run(task.spec(draw, count, more)).metrics for draw in range(given.draws)]
            model, baseline = (100 * fmean(run[field] for run in runs) for field in ("model_score", "baseline_score"))
            which, best = max(peers[str(count)].items(), key=lambda peer: peer[1])
            print_row(name, str(count), f"{model:.1f}", f"{baseline:.1f}", f"{best:.1f}", which)


def between_classes(given: Any) -> None:
    print_row = markdown_table(
        "Labels", "Rules between classes", "Macro-F1", "Gain", "Exact match", "Rows that break one"
    )
    task, variants = tickets(), {"none": [], "soft": hierarchy.class_rules(False), "hard": hierarchy.class_rules(True)}
    for count in COUNTS:
        without = []
        for name, rules in variants.items():
            results = [lnt.run(task.spec(draw, count, rules)) for draw in range(given.draws)]
            scores = [100 * result.metrics.model_score for result in results]
            gains = np.subtract(scores, without := without or scores).tolist()
            gain = f"{fmean(gains):+.1f} ± {stdev(gains) / len(gains) ** 0.5:.1f}" if rules else ""
            exact = 100 * fmean(result.metrics.model_accuracy for result in results)
            broken = fmean(not hierarchy.is_valid(row) for result in results for row in result.model.predict(task.test))
            print_row(str(count), name, f"{fmean(scores):.1f}", gain, f"{exact:.1f}", f"{broken:.1%}")


def speed(given: Any) -> None:
    """The single-label run has the same rows, rules and classes, and keeps the rarest of each row's labels."""
    print_row = markdown_table("Task", "Classes", "One label, s", "Several, s", "Ratio")
    for name, task, more in (
        ("reuters", reuters(given.shared), []),
        ("tickets", tickets(), []),
        ("tickets, hard rules", tickets(), hierarchy.class_rules(True)),
    ):
        several = task.spec(0, 200, more) | {"seeds": [0, 1, 2, 3, 4]}
        rarest_first = sorted(task.classes, key=lambda name: task.pool["label"].str.contains(name).sum())
        rarest = pl.coalesce(
            pl.when(pl.col("label").str.split("|").list.contains(c)).then(pl.lit(c)) for c in rarest_first
        )
        tables = {role: several["data"][role].with_columns(label=rarest) for role in ("dataset", "test")}
        single = several | {"data": tables | {"classes": task.classes}, "rules": task.rules}
        # The first turn fills the cache of embeddings, which would otherwise take most of both times.
        turns = [[_cpu_seconds(spec) for spec in (single, several)] for _ in range(4)][1:]
        one, many = map(median, zip(*turns, strict=True))
        print_row(name, str(len(task.classes)), f"{one:.2f}", f"{many:.2f}", f"{many / one:.2f}")


def _cpu_seconds(spec: dict[str, Any]) -> float:
    start = time.process_time()
    lnt.run(spec)
    return time.process_time() - start


def main() -> None:
    parts = {"quality": quality, "between": between_classes, "speed": speed}
    parser = options(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--draws", type=int, default=5)
    given = parser.parse_args()
    parts[given.part](given)


if __name__ == "__main__":
    main()
