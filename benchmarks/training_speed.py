"""CPU seconds of a default run on 200 labels beside an earlier version of lnt, and how they grow with the columns."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.accuracy import with_labels
from benchmarks.harness import markdown_table, options, run_peer

LABELS = 200


def cpu_seconds(python: str, pool: pl.DataFrame, rules: Any, test: Path | None = None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        with_labels(pool, 0, LABELS).write_csv(Path(folder, "pool.csv"))
        data = {"dataset": "pool.csv", "test": test and str(test.resolve()), "classes": sorted(set(pool["label"]))}
        (spec := Path(folder, "spec.json")).write_text(json.dumps({"data": data, "rules": rules}))
        return float(run_peer(python, Path(__file__).with_name("training_peer.py"), spec))


def beside_released(suite: Path, tasks: list[str], released: str) -> None:
    print_row = markdown_table("Task", "With a test table: lnt; released", "Without one")
    for folder in (suite / task for task in tasks):
        pool = pl.read_csv(folder / "pool.csv", infer_schema=False)
        rules, cells = json.loads((folder / "rules.json").read_text()), []
        for test in (folder / "test.csv", None):
            ours, theirs = (cpu_seconds(python, pool, rules, test) for python in (sys.executable, released))
            cells.append(f"{ours:.1f}; {theirs:.1f} ({theirs / ours:.1f}x)")
        print_row(folder.name, *cells)


def by_width() -> None:
    print_row = markdown_table("Columns of 2,000 rows", "Seconds")
    for columns in (500, 5_000):
        numbers = np.random.default_rng(0).normal(size=(2_000, columns)).round(3)
        pool = pl.DataFrame(numbers).with_columns(label=np.where(numbers[:, :3].sum(axis=1) > 0, "a", "b"))
        print_row(f"{columns:,}", f"{cpu_seconds(sys.executable, pool, [{'when': 'column_0 > 0', 'then': 'a'}]):.1f}")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--released", required=True, help="the Python of an environment with the earlier version")
    parser.add_argument("--tasks", nargs="+", default=["stroke", "spambase", "census", "youtube", "trec", "agnews"])
    given = parser.parse_args()
    beside_released(given.shared / "data/suite", given.tasks, given.released)
    print()
    by_width()


if __name__ == "__main__":
    main()
