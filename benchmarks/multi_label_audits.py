"""How often the intervals of an audit with several labels a row hold the true gain, on simulated predictions.

Each trial has a new table. The models' probabilities are made wrong, since an audit must not rely on them.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.special import log_expit

from benchmarks.intervals import METRICS, SEVERAL_LABELS, SKILLS, SeveralLabels, true_gains
from lnt.evaluation.audits.estimation import round_intervals
from lnt.evaluation.audits.sampling import Sample
from lnt.evaluation.predictions import Output, Predictions

ROUNDS, TABLE_ROWS = [50, 200, 1_000], 2_000
SETTINGS = {
    "10 classes": SEVERAL_LABELS["10 classes, 200 rows"],
    "10 classes, correlation 0.8": SEVERAL_LABELS["10 classes, 200 rows, correlation 0.8"],
    "3 classes": SEVERAL_LABELS["3 classes, 200 rows"],
}


class Miscalibrated:
    """A setting whose models are overconfident, and are wrong about how common each class is."""

    def __init__(self, setting: SeveralLabels, random: np.random.Generator) -> None:
        self.shares, self.seed_spread, self._setting = setting.shares, setting.seed_spread, setting
        self._shifts = random.normal(0, 0.7, (2, len(self.shares), 1))

    def is_tie(self, _: tuple[float, float]) -> bool:
        return False

    def simulate(
        self, skills: tuple[float, float], rows: int, seeds: int, random: np.random.Generator
    ) -> list[Predictions]:
        def distorted(output: Output, shift: np.ndarray) -> Output:
            log_odds = 1.3 * (output.log_probs[1] - output.log_probs[0]) + shift
            return replace(output, log_probs=log_expit([-log_odds, log_odds]).astype(np.float32))

        return [
            replace(
                one, outputs=dict(zip(one.outputs, map(distorted, one.outputs.values(), self._shifts), strict=True))
            )
            for one in self._setting.simulate(skills, rows, seeds, random)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30, help="For each setting and each of the three gains.")
    parser.add_argument("--seed", type=int, default=3)
    given = parser.parse_args()
    random = np.random.default_rng(given.seed)
    held = []
    print("| Coverage in % of all rounds at once |", " | ".join(METRICS), "|")
    for title, plain in SETTINGS.items():
        found = []
        for skills in SKILLS.values():
            truth = true_gains(setting := Miscalibrated(plain, random), skills, random)
            for _ in range(given.trials):
                (pair,) = setting.simulate(skills, TABLE_ROWS, 1, random)
                found.append([holds(Sample.draw(m, pair, ROUNDS[0], random), truth[m]) for m in METRICS])
        held += found
        print_row(title, found)
    for at, rows in enumerate(ROUNDS):
        print_row(f"All settings, the round that ends at {rows:,} rows", np.array(held)[..., [at]])
    print_row("All settings, all rounds", held)


def holds(sample: Sample, truth: float) -> list[bool]:
    """For each round. An audit ends early if no further row can change the gain."""
    ends = np.minimum(ROUNDS, sample.size)
    rounds, which = np.unique(ends, return_inverse=True)
    intervals = round_intervals(sample, sample.pair.labels, rounds.tolist())
    return [intervals[at].low <= truth <= intervals[at].high for at in which]


def print_row(title: str, held: object) -> None:
    shares = np.all(held, axis=-1).mean(axis=0)
    print(f"| {title} |", " | ".join(f"{100 * share:.1f}" for share in shares), "|", flush=True)


if __name__ == "__main__":
    main()
