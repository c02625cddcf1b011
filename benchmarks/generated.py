"""Inputs of any size, with rules that are mostly right."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

CLASSES = np.array(["low", "middle", "high"])
_LEVELS = [2, 2, 2, 3, 3, 4, 5, 5, 6, 8, 10, 12, 16, 24, 50, 200, 1_000]
_NUMBERS, _DATES = 30, 3
_WORDS, _TOPIC_WORDS = 100_000, 300


@dataclass(frozen=True)
class Sample:
    """Rows with all their labels, and rules for them."""

    frame: pl.DataFrame
    rules: list[dict[str, Any]]

    def with_labels(self, count: int) -> pl.DataFrame:
        return self.frame.with_columns(pl.when(pl.int_range(pl.len()) < count).then("label"))


def table(rows: int, rules: int = 200) -> Sample:
    """50 columns: numbers of three kinds, categories of up to 1,000 values and dates, with 2% of some cells empty."""
    random = np.random.default_rng(1)
    normal = random.standard_normal((_NUMBERS, rows), np.float32).astype(np.float64)
    kinds = (lambda x: x.round(3), lambda x: np.exp(x + 8).round(2), lambda x: (40 + 12 * x).astype(np.int64))
    codes = [_zipf(random, levels, rows) for levels in _LEVELS]
    score = normal[:12].sum(axis=0) + normal[0] * normal[1] + sum(own == 0 for own in codes[:8]) + normal[-1] ** 2
    label = np.digitize(score + random.logistic(size=rows), np.quantile(score, [0.5, 0.8]))
    frame = pl.DataFrame({
        **{f"n{index}": kinds[index % 3](values) for index, values in enumerate(normal)},
        **{f"c{index}": "v" + pl.Series(own).cast(pl.String) for index, own in enumerate(codes)},
        **{f"d{index}": random.integers(16_000, 20_000, rows).astype("M8[D]") for index in range(_DATES)},
    })  # fmt: skip
    gaps = (pl.when(pl.Series(random.random(rows) > 0.02)).then(name) for name in frame.columns[::5])
    frame = frame.with_columns(*gaps, label=CLASSES[label])

    def threshold(index: int, deviations: float) -> float:
        return kinds[index % 3](np.array(deviations)).item()

    def rule(number: int, random: np.random.Generator) -> dict[str, Any]:
        first, second = random.choice(14, 2, replace=False)
        if number % 40 == 39:
            return {"coefficients": {f"n{3 * (first % 4)}": 1, "n27": 0.1}, "bias": -1, "positive_class": "high"}
        sign, then = ((1, "high"), (-1, "low"))[number % 2]
        parts = [
            f"n{index} {'<>'[sign > 0]} {threshold(index, sign * random.uniform(0.2, 1.3))}"
            for index in (first, second)
        ]
        extras = [f"c{random.integers(15)} {'=!'[sign < 0]}= 'v0'", "d0 > '2016-01-01'", "c12 in ('v1', 'v2', 'v3')"]
        parts += extras[number % 4 :][:1]
        return {"when": " and ".join(parts), "then": then, "soft": number % 20 == 3}

    return Sample(frame, [{"name": f"r{n}", **rule(n, np.random.default_rng([2, n]))} for n in range(rules)])


def texts(rows: int, rules: int = 60) -> Sample:
    """Zipf's law over 100,000 words, and log-normal lengths with a mean of 45. One word in 12 hints at the class."""
    random = np.random.default_rng(3)
    letters = np.array(list("etaoinshrdlcumwfgypbvkjxqz"))[_zipf(random, 26, _WORDS * 12)].reshape(_WORDS, 12)
    sizes = np.log(np.arange(_WORDS) + 8) * random.uniform(0.6, 1, _WORDS)
    words = pl.Series(["".join(own[: round(size) + 1]) for own, size in zip(letters.tolist(), sizes, strict=True)])
    topics = 200 + random.permutation(5_000)[: len(CLASSES) * _TOPIC_WORDS].reshape(len(CLASSES), -1)
    label = random.choice(len(CLASSES), rows, p=[0.5, 0.3, 0.2])
    owner = np.repeat(np.arange(rows), random.lognormal(3.5, 0.8, rows).clip(2, 1_000).astype(np.int64))
    hints = topics[label[owner], _zipf(random, _TOPIC_WORDS, len(owner))]
    drawn = np.where(random.random(len(owner)) < 1 / 12, hints, _zipf(random, _WORDS, len(owner)))
    marks = pl.Series(["", ",", "."]).gather(random.choice(3, len(owner), p=[0.88, 0.06, 0.06]))
    tokens = pl.DataFrame({"owner": owner, "text": words.gather(drawn) + marks})
    frame = tokens.group_by("owner", maintain_order=True).agg(pl.col("text").str.join(" ")).drop("owner")
    keywords = [(words[int(topics[n % 3, 3 + n // 3])], str(CLASSES[n % 3])) for n in range(rules)]
    return Sample(
        frame.with_columns(label=CLASSES[label]),
        [
            {"name": f"r{n}", "when": rf"matches(text, '\b{word}\b')", "then": then}
            for n, (word, then) in enumerate(keywords)
        ],
    )


def sentences(count: int) -> str:
    """A CoNLL file of words, their kinds and their chunks. A run of nouns, and any article before it, is a chunk."""
    random, lines = np.random.default_rng(4), []
    for length in random.integers(5, 30, count):
        before = "VB"
        for word in _zipf(random, 3_000, length):
            kind = ("DT", "NN", "VB", "NN", "IN")[word % 5]
            inside = kind == "NN" and before in ("DT", "NN")
            lines.append(f"w{word} {kind} {'I-NP' if inside else 'B-NP' if kind in ('DT', 'NN') else 'O'}")
            before = kind
        lines.append("")
    return "\n".join(lines)


def sums(rows: int) -> dict[str, np.ndarray]:
    """Two noisy vectors that each stand for a digit, and the sum of the digits."""
    random = np.random.default_rng(5)
    shapes, digits = random.standard_normal((10, 64)), random.integers(10, size=(2, rows))
    a, b = (shapes[digits] + random.standard_normal((2, rows, 64))).astype(np.float32)
    return {"a": a, "b": b, "total": digits.sum(axis=0)}


def _zipf(random: np.random.Generator, values: int, count: int) -> np.ndarray:
    weights = np.cumsum(1 / np.arange(1, values + 1))
    return np.searchsorted(weights, random.random(count) * weights[-1])
