"""Which rules are marked `unreliable`."""

import json
from collections import Counter
from itertools import product
from pathlib import Path

import polars as pl

from benchmarks.accuracy import flipped, with_labels
from benchmarks.harness import options
from lnt.data.loading import table_from_frame
from lnt.evaluation.rule_check import rule_report
from lnt.spec.metrics import RuleFigures
from lnt.spec.rule_sets import RuleCheck


def statistics(frame: pl.DataFrame, rules: list[dict], classes: list[str]) -> list[RuleFigures]:
    request = RuleCheck.model_validate({"data": {"dataset": "rows", "classes": classes}, "rules": rules})
    return rule_report(request, {"rows": table_from_frame(frame)}).rules


def flags(folder: Path) -> Counter[tuple[str, bool]]:
    """Over 10 draws of 50 labels with 30% of the rules flipped: bad and good rules, flagged or not."""
    pool = pl.read_csv(folder / "pool.csv", infer_schema=False)
    classes, found = sorted(set(pool["label"])), Counter[tuple[str, bool]]()
    for draw in range(10):
        rules = flipped(json.loads((folder / "rules.json").read_text()), classes, 0.3, draw)
        truths, seen = statistics(pool, rules, classes), statistics(with_labels(pool, draw), rules, classes)
        for rule, truth, row in zip(rules, truths, seen, strict=True):
            if row.support >= 5 and truth.accuracy <= (pool["label"] == rule["then"]).mean() - 0.2:
                found["bad", "unreliable" in row.flags] += 1
            elif row.support >= 5 and truth.accuracy >= 0.9:
                found["good", "unreliable" in row.flags] += 1
    return found


def suite_flags(folder: Path) -> Counter[tuple[str, bool]]:
    """Over 3 draws each of 50, 150 and 500 labels: rules by their true lift, called harmful or not."""
    pool = pl.read_csv(folder / "pool.csv", infer_schema=False)
    classes, found = sorted(set(pool["label"])), Counter[tuple[str, bool]]()
    rules = json.loads((folder / "rules.json").read_text())
    truths = statistics(pool, rules, classes)
    for draw, count in product(range(3), (50, 150, 500)):
        for truth, row in zip(truths, statistics(with_labels(pool, draw, count), rules, classes), strict=True):
            if row.support >= 20 and truth.lift > 1:
                found["lift above 2" if truth.lift > 2 else "lift of 1 to 2", row.harmful] += 1
            if row.lift is not None:
                found["interval", row.lift_low <= truth.lift <= row.lift_high] += 1
    return found


def main() -> None:
    data = options(__doc__).parse_args().shared / "data"
    found = sum((flags(data / task) for task in ("youtube", "trec", "census")), Counter())
    for kind in ("bad", "good"):
        print(f"{kind} rules marked unreliable: {found[kind, True]} of {found[kind, True] + found[kind, False]}")
    tasks = [path.parent for path in data.glob("suite/*/rules.json") if path.parent.name != "reuters"]
    found = sum(map(suite_flags, tasks), Counter())
    for kind in ("lift above 2", "lift of 1 to 2"):
        print(f"rules with a {kind} called harmful: {found[kind, True]} of {found[kind, True] + found[kind, False]}")
    print(f"intervals that hold the true lift: {found['interval', True]}, and not: {found['interval', False]}")


if __name__ == "__main__":
    main()
