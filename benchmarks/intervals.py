"""How often each metric's 95% interval holds the true gain, on simulated predictions."""

import argparse
from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy.special import log_expit, log_softmax, ndtri

from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.metrics import gain, mean_score
from lnt.evaluation.predictions import Output, Predictions
from lnt.evaluation.verdict import verdict
from lnt.spec.metric_info import METRIC_INFO, RequestedMetric

METRICS = get_args(RequestedMetric)
SKILLS = {"no gain": (1.5, 1.5), "small gain": (1.8, 1.5), "large gain": (2.5, 1.0)}
"""For the model and the baseline: how far a row's true class stands out, in standard deviations of the noise."""


@dataclass(frozen=True)
class Setting:
    shares: tuple[float, ...]
    rows: int
    seeds: int = 5
    group_size: int = 1
    """The rows of a group share half of their noise, and each has the group's label with probability one half."""
    seed_spread: float = 0.0
    """The standard deviation of each seed's skill."""
    weight_exponent: float = 0.5
    """Classes are weighted by their share to the minus this power. At 0, a rare class is seldom predicted."""

    def simulate(
        self, skills: tuple[float, float], rows: int, seeds: int, random: np.random.Generator
    ) -> list[Predictions]:
        return simulate(self, skills, rows, seeds, random)

    def is_tie(self, skills: tuple[float, float]) -> bool:
        """Whether the model and the baseline are equally good."""
        return skills[0] == skills[1]


@dataclass(frozen=True)
class SeveralLabels:
    shares: tuple[float, ...]
    rows: int
    seeds: int = 1
    seed_spread: float = 0.0
    correlation: float = 0.2
    """Between any two classes, of the normal variables behind their labels and behind their errors."""
    weight_exponents: tuple[float, float] = (0.5, 0.5)
    """As in `Setting`, for the model and the baseline."""
    helped_share: float = 1.0
    """The model is better than the baseline only in the classes with at most this share."""

    def simulate(
        self, skills: tuple[float, float], rows: int, seeds: int, random: np.random.Generator
    ) -> list[Predictions]:
        shares, numbers = np.array(self.shares)[:, None], np.arange(rows)

        def noise(variance: float) -> np.ndarray:
            shared, own = random.normal(size=rows), random.normal(size=(len(shares), rows))
            return variance**0.5 * (self.correlation**0.5 * shared + (1 - self.correlation) ** 0.5 * own)

        labels, common = (noise(1) < ndtri(shares)).astype(np.int64), noise(0.6)
        errors, prior = [common + noise(0.3) for _ in skills], np.log(shares / (1 - shares))

        def output(skill: float, error: np.ndarray, exponent: float) -> Output:
            by_class = np.where(shares <= self.helped_share, skill, skills[1]) + random.normal(0, self.seed_spread)
            log_odds = by_class * (by_class * (labels - 0.5) + error + noise(0.1)) + prior
            log_probs = log_expit([-log_odds, log_odds]).astype(np.float32)
            return Output((log_odds >= exponent * prior).astype(np.int64), log_probs)

        classes, names = list(map(str, range(len(shares)))), ("model", "baseline")
        pairs = (map(output, skills, errors, self.weight_exponents) for _ in range(seeds))
        return [Predictions(classes, numbers, labels, numbers, dict(zip(names, pair, strict=True))) for pair in pairs]

    def is_tie(self, skills: tuple[float, float]) -> bool:
        return skills[0] == skills[1] and len(set(self.weight_exponents)) == 1


SETTINGS = {
    "balanced, 50 rows": Setting((0.5, 0.5), 50),
    "5% class, 60 rows": Setting((0.95, 0.05), 60),
    "5% class, 150 rows": Setting((0.95, 0.05), 150),
    "5% class, 150 rows, one seed": Setting((0.95, 0.05), 150, seeds=1),
    "5% class, 150 rows, likeliest class": Setting((0.95, 0.05), 150, weight_exponent=0),
    "2% class, 1,000 rows": Setting((0.98, 0.02), 1_000),
    "5% class, 1,000 rows, seeds differ": Setting((0.95, 0.05), 1_000, seed_spread=0.2),
    "10% class, 30 groups of 10": Setting((0.9, 0.1), 300, group_size=10),
    "4 classes, 2% the rarest, 150 rows": Setting((0.7, 0.2, 0.08, 0.02), 150),
    "10 classes, 100 rows": Setting((0.1,) * 10, 100),
}
_TEN, _THREE = (0.4, 0.25, 0.15, 0.1, 0.06, 0.04, 0.03, 0.02, 0.01, 0.01), (0.4, 0.1, 0.02)
SEVERAL_LABELS = {
    "10 classes, 50 rows": SeveralLabels(_TEN, 50),
    "10 classes, 200 rows": SeveralLabels(_TEN, 200),
    "10 classes, 1,000 rows": SeveralLabels(_TEN, 1_000),
    "10 classes, 50 rows, the baseline seldom predicts rare ones": SeveralLabels(_TEN, 50, weight_exponents=(0.5, 0)),
    "10 classes, 50 rows, only rare ones gain": SeveralLabels(_TEN, 50, helped_share=0.03),
    "10 classes, 200 rows, correlation 0.8": SeveralLabels(_TEN, 200, correlation=0.8),
    "3 classes, 50 rows, 3 seeds": SeveralLabels(_THREE, 50, seeds=3),
    "3 classes, 200 rows": SeveralLabels(_THREE, 200),
}
"""The classes' shares run from 40% down to 1% or 2%."""


def simulate(
    setting: Setting, skills: tuple[float, float], rows: int, seeds: int, random: np.random.Generator
) -> list[Predictions]:
    """Most of the noise belongs to the row, some to the predictor on that row, and a little to each seed."""
    shares, count = np.array(setting.shares), len(setting.shares)
    groups = np.arange(rows) // setting.group_size
    of_group, of_row = random.choice(count, (2, rows), p=shares)
    labels = np.where(random.random(rows) < 0.5, of_group[groups], of_row)

    def noise(variance: float) -> np.ndarray:
        shared, own = random.normal(0, (variance / 2) ** 0.5, (2, count, rows))
        return shared[:, groups] + own

    common, rule = noise(0.6), DecisionRule(class_weights=(shares**-setting.weight_exponent).tolist())
    errors, signal = [common + noise(0.3) for _ in skills], (labels == np.arange(count)[:, None]) / 2**0.5

    def output(skill: float, error: np.ndarray):
        skill += random.normal(0, setting.seed_spread)
        logits = skill / 2**0.5 * (skill * signal + error + noise(0.1)) + np.log(shares)[:, None]
        return rule.output(log_softmax(logits, axis=0).astype(np.float32))

    classes = list(map(str, range(count)))
    pairs = (dict(zip(("model", "baseline"), map(output, skills, errors), strict=True)) for _ in range(seeds))
    return [Predictions(classes, np.arange(rows), labels, groups, outputs) for outputs in pairs]


def true_gains(
    setting: Setting | SeveralLabels, skills: tuple[float, float], random: np.random.Generator
) -> dict[str, float]:
    """The gains on a very large sample, over many seeds."""
    if setting.is_tie(skills):
        return dict.fromkeys(METRICS, 0.0)
    draws, cells = 400 if setting.seed_spread else 10, 2_000_000 if isinstance(setting, Setting) else 500_000
    seeds = [setting.simulate(skills, cells // draws // len(setting.shares), 1, random)[0] for _ in range(draws)]
    return {
        metric: METRIC_INFO[metric].sign * (mean_score(metric, seeds) - mean_score(metric, seeds, "baseline"))
        for metric in METRICS
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500, help="For each setting and each of the three gains.")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--multi-label", action="store_true", help="Several labels a row.")
    given = parser.parse_args()
    random, helped = np.random.default_rng(given.seed), {name: [] for name in SKILLS}
    print("| Coverage in %, and that of the worst gain |", " | ".join(METRICS), "|")
    for title, setting in (SEVERAL_LABELS if given.multi_label else SETTINGS).items():
        held = []
        for name, skills in SKILLS.items():
            truth = true_gains(setting, skills, random)
            trials = (setting.simulate(skills, setting.rows, setting.seeds, random) for _ in range(given.trials))
            found = [{metric: gain(metric, seeds) for metric in METRICS} for seeds in trials]
            held.append(np.mean([[one[m].low <= truth[m] <= one[m].high for m in METRICS] for one in found], axis=0))
            helped[name] += [[verdict(m, one[m]).outcome == "helped" for m in METRICS] for one in found]
        cells = (f"{100 * column.mean():.1f} ({100 * column.min():.1f})" for column in np.transpose(held))
        print(f"| {title} |", " | ".join(cells), "|", flush=True)
    for name, outcomes in helped.items():
        print(f"| `helped`, {name} |", " | ".join(f"{100 * share:.1f}" for share in np.mean(outcomes, axis=0)), "|")


if __name__ == "__main__":
    main()
