"""Projects, with the true labels in the user's place: the worth of chosen labels, the learning curve, and speed.

`labels` compares 100 labels that `next` hands out with 100, 300 and 400 random ones. `curve` counts how often the
learning curve's interval holds the test score of a run on the same labels. `speed` times `next` on a service.
"""

import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import lnt
from benchmarks.harness import markdown_table, options, run_peer, seconds, warm_service
from benchmarks.suite import show
from lnt.evaluation.class_counts import ClassCounts, f1_terms, from_counts

TWELVE = "agnews trec massive18 phrasebank tweet_emotion chemprot census ai4i spambase hypothyroid stroke car".split()  # noqa: SIM905
FIRST, ROUND, CHOSEN = 20, 20, 100
TIME_A_RUN = """
import json, sys, time, lnt
spec = {"data": {"dataset": sys.argv[1], "classes": sys.argv[3:]}, "rules": sys.argv[2]}
lnt.run({"seeds": [0]})
start = time.perf_counter()
lnt.run(spec)
print(json.dumps(time.perf_counter() - start))
"""


class Task:
    def __init__(self, folder: Path, draw: int, rows: int | None = None) -> None:
        self.pool, self.test = (pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("pool", "test"))
        self.rules, self.classes = folder / "rules.json", sorted(set(self.pool["label"]))
        # The order of the rows decides which of them a project hands out at random, so each draw has its own.
        self.pool = self.pool.sample(rows or len(self.pool), with_replacement=bool(rows), shuffle=True, seed=draw)

    def table(self, labels: int) -> pl.DataFrame:
        return self.pool.with_columns(pl.when(pl.int_range(pl.len()) < labels).then("label"))

    def spec(self, labels: int) -> dict[str, Any]:
        return {"data": {"dataset": self.table(labels), "classes": self.classes}, "rules": self.rules}

    def label_next(self, project: Any) -> None:
        project.label({row.row: self.pool["label"][row.row] for row in project.next(ROUND)})

    def macro_f1(self, result: lnt.Result) -> float:
        """On the test table, which neither the project nor the run has seen."""
        predicted, names = result.model.predict(self.test), sorted({*self.classes, *self.test["label"]})
        codes = (np.searchsorted(names, list(labels)) for labels in (self.test["label"], predicted))
        return 100 * float(from_counts(f1_terms, ClassCounts.of(*codes, len(names))))


def run_once(task: Task, project: lnt.Project) -> float:
    """A few test rows make the run skip its cross-validation. They have no part in the model."""
    project.change(data={"test": task.test.head(200)})
    return task.macro_f1(project.run(seeds=[0]))


def chosen_labels(task: Task, home: str, random: list[int]) -> list[dict[str, float]]:
    project = lnt.Project.create(task.spec(FIRST), home)
    for _ in range(FIRST, CHOSEN, ROUND):
        task.label_next(project)
    others = {f"{count} random": run_once(task, lnt.Project.create(task.spec(count), home)) for count in random}
    return [{f"{CHOSEN} by next": run_once(task, project), **others}]


def curve_coverage(task: Task, home: str, counts: list[int]) -> list[dict[str, float]]:
    project, found = lnt.Project.create(task.spec(FIRST), home), []
    for count in range(FIRST, max(counts) + 1, ROUND):
        if count in counts:
            point, truth = project.curve().points[-1], run_once(task, project)
            figures = {"estimate": 100 * point.value, "test": truth, "width": 100 * (point.high - point.low)}
            found.append({"labels": str(count), **figures, "held %": 100.0 * (point.low <= truth / 100 <= point.high)})
        task.label_next(project)
    return found


def speed(suite: Path, tasks: list[str], released: str) -> None:
    print_row = markdown_table("Task", "Rows", "First call, s", "Label to next rows, ms", "Released run, s", "Ratio")
    with warm_service(workers=1, encoders="none") as service, tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "run.py")).write_text(TIME_A_RUN)
        for name, rows in ((name, rows) for name in tasks for rows in (None, 20_000, 200_000)):
            task = Task(suite / name, 0, rows)
            project = lnt.Client(str(service.base_url)).create_project(task.spec(FIRST), labeler="me")
            first = seconds(project.next)
            # A label and the next rows take one round trip each. The table ends with 200 labels.
            later = statistics.median(seconds(lambda: task.label_next(project)) for _ in range(9))  # noqa: B023
            task.table(CHOSEN).write_csv(table := Path(folder, "table.csv"))
            run = run_peer(released, script, table, task.rules, *task.classes)
            print_row(
                name, f"{len(task.pool):,}", f"{first:.1f}", f"{1000 * later:.0f}", f"{run:.1f}", f"{run / later:.0f}x"
            )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("part", choices=["labels", "curve", "speed"])
    parser.add_argument("--tasks", nargs="+", help="the default is twelve of them, and `all` is the whole suite")
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--random", type=int, nargs="*", default=[100, 300, 400], help="the numbers of random labels")
    parser.add_argument("--at", type=int, nargs="+", default=[20, 60, 100, 200], help="where the curve is checked")
    parser.add_argument("--released", help="the Python of an environment with the released version, for `speed`")
    given = parser.parse_args()
    suite = given.shared / "data/suite"
    if given.part == "speed":
        speed(suite, given.tasks or ["census", "agnews"], given.released)
        return
    every = sorted(path.parent.name for path in suite.glob("*/pool.csv"))
    measure, counts = (chosen_labels, given.random) if given.part == "labels" else (curve_coverage, given.at)
    found = []
    with tempfile.TemporaryDirectory() as home:
        for name in every if given.tasks == ["all"] else given.tasks or TWELVE:
            for draw in given.draws:
                found += [{"task": name} | one for one in measure(Task(suite / name, draw), home, counts)]
    runs = pl.DataFrame(found)
    for key in ("task", "labels"):
        if key in runs:
            show(runs.group_by(key, maintain_order=True).agg(pl.col(pl.Float64).mean()))
    show(runs.select(pl.col(pl.Float64).mean()))


if __name__ == "__main__":
    main()
