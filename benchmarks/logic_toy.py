"""What a logic layer's rules gain or cost on the toy task, where the network alone is better than any of the rules."""

import argparse

import numpy as np
import scipy

import lnt
from lnt.spec.rules import builtin_rule_sets

ROWS = {16: 16, 64: 64, 256: 128}
"""The validation rows for each number of labeled ones."""


def gains(rules: str, labeled: int, seeds: range) -> list[float]:
    """In points of macro-F1. Each seed draws rows of its own."""
    data = {"labeled": labeled, "validation": ROWS[labeled], "test": 2_000}
    result = lnt.run({"kind": "logic_layer", "data": data, "rules": rules, "seeds": seeds})
    return [100 * (seed.model_score - seed.baseline_score) for seed in result.metrics.seeds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", nargs="+", choices=builtin_rule_sets(), default=["single_good"])
    parser.add_argument("--labels", nargs="+", type=int, choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", type=int, default=100)
    given = parser.parse_args()
    for rules in given.rules:
        for labeled in given.labels:
            found = gains(rules, labeled, range(given.seeds))
            low, high = scipy.stats.ttest_1samp(found, 0).confidence_interval()
            print(
                f"{rules}, {labeled} labels: {np.mean(found):+.2f} ({low:+.2f} to {high:+.2f});",
                f"single draws range from {min(found):+.1f} to {max(found):+.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
