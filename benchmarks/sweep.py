"""A sweep from POST to finished table beside one plain PyTorch loop per model, and a worker's memory."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import psutil

import lnt
from benchmarks.harness import options, run_peer, seconds, warm_service
from tests.support import Service

RULE_SETS = ["single_good", "single_bad", "multi_good", "multi_mixed", "multi_bad"]
STRENGTH = "hyperparameters.rule_strength"
BASE = {"seeds": list(range(10)), "hyperparameters": {"teacher": "fixed"}}
GRID = {"rules": RULE_SETS, STRENGTH: [0.25, 0.5, 1, 1.25, 2, 4]}
EXPERIMENTS = 300


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Pin this process, and so the whole service that it starts."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def sweep(client: lnt.Client, accuracies: list[float]) -> None:
    table = client.wait_for_sweep(client.sweep(BASE, GRID))
    assert table.counts.succeeded * len(BASE["seeds"]) == EXPERIMENTS
    accuracies += [row.model_accuracy for row in table.results if list(row.values.values()) == ["multi_good", 1.25]]


def speed(shared: Path, repeats: int) -> None:
    plain = run_peer(sys.executable, shared / "yardsticks/plain_loop.py", "multi_good", 10)
    yardstick = EXPERIMENTS * plain["seconds_per_experiment"]
    print(f"{EXPERIMENTS} experiments in the plain loop: {yardstick:.0f} s; multi_good {plain['model_accuracy']:.1%}")
    for cores in (2, 1):
        accuracies: list[float] = []
        with on_cores(cores), warm_service(cores) as service, lnt.Client(str(service.base_url)) as client:
            took = median(seconds(partial(sweep, client, accuracies)) for _ in range(repeats))
        print(f"sweep on {cores} core(s): {took:.2f} s, {yardstick / took:.1f}x; multi_good {fmean(accuracies):.1%}")


def worker_bytes(service: Service) -> int:
    """The largest worker with the child that trains for it. Pages that the two share count twice."""
    sizes = [0]
    for process in service.process.children():
        with suppress(psutil.Error):
            if "lnt_worker" in " ".join(process.cmdline()):
                sizes.append(sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
    return max(sizes)


def large_grids(shared: Path, scale: float) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """With few epochs no job is cut short for its time, so each is as large as the planner allows."""

    def strengths(count: int) -> dict[str, list[float]]:
        return {STRENGTH: np.linspace(0.1, 4, max(2, round(count * scale))).tolist()}

    def on(name: str, teacher: str) -> dict[str, Any]:
        folder = shared / "data" / name
        return {
            "data": {"dataset": folder / "train.csv", "validation": folder / "valid.csv", "test": folder / "test.csv"},
            "rules": json.loads((folder / "rules.json").read_text()),
            "seeds": [0, 1],
            "hyperparameters": {"teacher": teacher, "epochs": 1},
        }

    toy = BASE | {"hyperparameters": {"teacher": "fixed", "epochs": 2}}
    return {
        "toy": (toy, {"rules": RULE_SETS} | strengths(400)),
        "toy, 256 hidden units": (toy, {"rules": RULE_SETS, "hyperparameters.hidden_dim": [256]} | strengths(8)),
        "census": (on("census", "fixed"), strengths(60)),
        "youtube": (on("youtube", "fixed"), strengths(20)),
        "census, auto teacher": (on("census", "auto"), strengths(30)),
        "trec, auto teacher": (on("trec", "auto"), strengths(20)),
    }


def memory(shared: Path, scale: float) -> None:
    with warm_service() as service, lnt.Client(str(service.base_url)) as client:
        for name, (base, grid) in large_grids(shared, scale).items():
            start, id, peak = time.perf_counter(), client.sweep(base, grid), 0
            accepted = time.perf_counter() - start
            while (table := client.sweep_results(id, limit=0)).finished_at is None:
                for _ in range(10):
                    peak = max(peak, worker_bytes(service))
                    time.sleep(0.02)
            assert table.counts.succeeded == table.points
            print(
                f"{name}: {table.points:,} points x {len(base['seeds'])} seeds, accepted in {accepted:.1f} s, "
                f"done in {time.perf_counter() - start:.0f} s, at most {peak / 1e9:.2f} GB in a worker"
            )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of each timed sweep; 0 leaves them out")
    parser.add_argument("--scale", type=float, default=1, help="of the large grids; 0 leaves them out")
    given = parser.parse_args()
    if given.repeats:
        speed(given.shared, given.repeats)
    if given.scale:
        memory(given.shared, given.scale)


if __name__ == "__main__":
    main()
