"""Accuracy, verdicts and time on public data with default settings, beside scikit-learn and Snorkel.

The draws of 50 labels and of flipped rules are those of the peers' script, so both see the same problems.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import polars as pl

import lnt
from benchmarks.harness import options, run_peer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TASKS = {
    "youtube": ("youtube", None),
    "trec": ("trec", None),
    "trec-minilm": ("trec", MINILM),
    "census": ("census", None),
}
LABELS, FLIPPED = 50, 0.3


def flipped(rules: list[dict[str, Any]], classes: list[str], share: float, draw: int) -> list[dict[str, Any]]:
    random = np.random.default_rng(100 + draw)
    changed = list(rules)
    for index in random.choice(len(rules), round(share * len(rules)), replace=False):
        other = classes.index(rules[index]["then"]) + random.integers(1, len(classes))
        changed[index] = rules[index] | {"then": classes[other % len(classes)]}
    return changed


def with_labels(pool: pl.DataFrame, draw: int, count: int = LABELS) -> pl.DataFrame:
    kept = np.random.default_rng(draw).permutation(len(pool))[:count]
    return pool.with_columns(pl.when(pl.int_range(len(pool)).is_in(kept.tolist())).then("label"))


def draws(folder: Path, encoder: str | None, count: int, share: float) -> Iterator[dict[str, Any]]:
    pool = pl.read_csv(folder / "pool.csv", infer_schema=False)
    classes, rules = sorted(set(pool["label"])), json.loads((folder / "rules.json").read_text())
    for draw in range(count):
        data = {"dataset": with_labels(pool, draw), "test": folder / "test.csv", "classes": classes, "encoder": encoder}
        yield {"data": data, "rules": flipped(rules, classes, share, draw)}


def published(folder: Path, encoder: str | None) -> dict[str, Any]:
    files = {"dataset": "train.csv", "validation": "valid.csv", "test": "test.csv"}
    return {
        "data": {role: folder / name for role, name in files.items()} | {"encoder": encoder},
        "rules": folder / "rules.json",
    }


def report(title: str, specs: Iterator[dict[str, Any]]) -> None:
    results, seconds = [], []
    for spec in specs:
        start = time.perf_counter()
        results.append(lnt.run(spec).metrics)
        seconds.append(time.perf_counter() - start)
    outcomes = Counter(metrics.verdict.outcome for metrics in results)
    print(
        f"{title}: {fmean(m.model_accuracy for m in results):.2%}, "
        f"without rules {fmean(m.baseline_accuracy for m in results):.2%}, "
        f"helped {outcomes['helped']} and hurt {outcomes['hurt']} of {len(results)}, {median(seconds):.1f} s",
        flush=True,
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--parts", nargs="+", default=["draws", "flipped", "published", "peers"])
    parser.add_argument("--draws", type=int, default=10)
    given = parser.parse_args()
    for task in given.tasks:
        name, encoder = TASKS[task]
        folder = given.shared / "data" / name
        for part, share in (("draws", 0), ("flipped", FLIPPED)):
            if part in given.parts:
                report(f"{task}, {part}", draws(folder, encoder, given.draws, share))
            if part in given.parts and "peers" in given.parts:
                yardstick = given.shared / "yardsticks/peers.py"
                script = (
                    [Path(__file__).with_name("peers_on_embeddings.py"), yardstick, encoder] if encoder else [yardstick]
                )
                print("  peers:", run_peer(given.peers, *script, folder, given.draws, share), flush=True)
        if "published" in given.parts:
            report(f"{task}, published split", iter([published(folder, encoder)]))


if __name__ == "__main__":
    main()
