"""Mean test macro-F1 with default settings on 23 public tasks, with 0, 50, 200 or all labels.

The draws of labels are those of the peers' script, whose figures are read from the suite's results.csv.
"""

import json
import time
from pathlib import Path
from typing import Any

import polars as pl

import lnt
from benchmarks.accuracy import flipped, with_labels
from benchmarks.harness import markdown_table, options

NOT_PEERS = ["released", "released_minilm", "prototype", "prototype_and_released"]


def run_task(folder: Path, labels: str, draw: int, flip: float, data: dict[str, Any]) -> dict[str, Any]:
    pool, rules = pl.read_csv(folder / "pool.csv", infer_schema=False), json.loads((folder / "rules.json").read_text())
    classes = sorted(set(pool["label"]))
    dataset = pool if labels == "all" else with_labels(pool, draw, int(labels))
    tables = {"dataset": dataset, "test": pl.read_csv(folder / "test.csv", infer_schema=False), "classes": classes}
    start = time.process_time()
    metrics = lnt.run({"data": tables | data, "rules": flipped(rules, classes, flip, draw), "seeds": [0]}).metrics
    return {
        "task": folder.name,
        "type": "texts" if "text" in pool else "tables",
        "labels": labels,
        "macro_f1": 100 * metrics.model_score,
        "baseline": 100 * metrics.baseline_score,
        "auc": 100 * metrics.scores["roc_auc"].model,
        "seconds": time.process_time() - start,
    }


def show(frame: pl.DataFrame) -> None:
    print_row = markdown_table(*frame.columns)
    for row in frame.iter_rows():
        print_row(*(f"{cell:.1f}" if isinstance(cell, float) else str(cell or "") for cell in row))
    print()


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--labels", nargs="+", default=["0", "50", "200", "all"])
    parser.add_argument("--tasks", nargs="+", help="the default is all of them")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--flip", type=float, default=0, help="the share of rules that name a wrong class")
    parser.add_argument("--no-encoder", action="store_true")
    given = parser.parse_args()
    suite, data = given.shared / "data/suite", {"encoder": None} if given.no_encoder else {}
    stored = pl.read_csv(suite / "results.csv", schema_overrides={"labels": pl.String})
    others = stored.group_by("task", "labels").agg(
        released=pl.col("macro_f1").filter(pl.col("method") == "released").first(),
        best_peer=pl.col("macro_f1").filter(~pl.col("method").is_in(NOT_PEERS)).max(),
    )
    runs = pl.DataFrame([
        run_task(suite / task, labels, draw, given.flip, data)
        for task in given.tasks or sorted(set(stored["task"]))
        for labels in given.labels
        if (task, labels) != ("banking77", "50")
        for draw in range(1 if labels in ("0", "all") else given.draws)
    ])  # fmt: skip
    by_task = runs.group_by("type", "task", "labels", maintain_order=True).mean()
    by_task = by_task.join(others, on=["task", "labels"], how="left", maintain_order="left")
    show(by_task)
    show(by_task.drop("task").group_by("type", "labels", maintain_order=True).mean())


if __name__ == "__main__":
    main()
