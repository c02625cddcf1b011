"""Explaining a network whose first layer is linear.

Each column, condition and word adds a vector of its own to that layer's output. So leaving some of them out only
takes a sum, and Shapley values need no further pass through the encoders.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.features.featurizer import Encoder, Featurizer
from lnt.data.features.matrices import Matrix
from lnt.errors import InputError
from lnt.evaluation.predictions import Codes
from lnt.models.conditions import Conditions, columns_read, described
from lnt.models.explanation.shapley import Floats, shapley_values
from lnt.models.explanation.words import WordsOfText
from lnt.spec.explanation import Contribution, Reasons

_ORDERS, _ORDERS_TO_RANK = 64, 2
_NUMBERS_AT_ONCE = 4_000_000


class Source(NamedTuple):
    """Something that can contribute to a score, and the columns that it reads."""

    kind: Literal["column", "condition", "rule"]
    name: str
    columns: Sequence[str]


class Explained(NamedTuple):
    score: float
    base_score: float
    contributions: list[Contribution]

    def as_reasons(self) -> Reasons:
        return {"score": self.score, "base_score": self.base_score, "contributions": self.contributions}


def score_of(codes: Codes, logits: Floats) -> Floats:
    """The logit of each row's class, less the mean logit of the other classes. With two classes it is the log-odds.

    `logits` has shape (rows, points, classes), and the result (rows, points).
    """
    classes = logits.shape[2]
    weights = np.where(codes[:, None] == np.arange(classes), 1, -1 / (classes - 1))
    return (logits @ weights[:, :, None])[:, :, 0]


def own_logit(codes: Codes, logits: Floats) -> Floats:
    """As `score_of`, where classes do not compete. A class's logit is then its log-odds."""
    return logits[np.arange(len(codes)), :, codes]


def largest_first(contributions: Sequence[Contribution]) -> list[Contribution]:
    return sorted(contributions, key=lambda each: -abs(each["contribution"]))


@dataclass(frozen=True, eq=False)
class Explainer:
    featurizer: Featurizer
    weight: Floats
    """Of the first layer, in shape (units, features)."""
    bias: Floats
    head: Callable[[Floats], Floats] | None
    """From the first layer's output to logits, in shape (points, classes). A linear model has none."""
    average_features: Sequence[float]
    """What `averages` gave on the training rows. If it is empty, all count as 0."""
    conditions: Conditions | None = None
    select: Callable[[Matrix], NDArray[np.bool_]] | None = None
    """Which columns the network sees in each row, if that is not all of them."""
    score: Callable[[Codes, Floats], Floats] = score_of

    @cached_property
    def sources(self) -> list[Source]:
        return self._layout[0]

    @property
    def average_count(self) -> int:
        return self._tabular.width + len(self.conditions or ())

    def averages(self, frame: pl.DataFrame) -> list[float]:
        """The mean of each feature that does not come from text, and then that of each condition."""
        blocks = [self._tabular.encode(frame)] if self._tabular.encoders else []
        blocks += [self.conditions.encode(frame)] if self.conditions else []
        return [mean for block in blocks for mean in block.mean(axis=0, dtype=float).round(5).tolist()]

    def explain(self, frame: pl.DataFrame, codes: Codes) -> Iterator[Explained]:
        """The explanation of each row's score for the class that `codes` gives it."""
        texts = {name: frame[name].to_list() for name in self._text_encoders}
        words = sum(len(text.split()) for column in texts.values() for text in column if text)
        if (count := frame.height * len(self.sources) + words) > limits.CONTRIBUTIONS:
            raise InputError(
                f"the answer would hold {count:,} contributions, and the limit is {limits.CONTRIBUTIONS:,}; "
                "give fewer rows"
            )
        for rows, starts, parts in self._in_blocks(frame):
            for row, start, of_row in zip(rows, starts, parts, strict=True):
                cells = {name: column[row] for name, column in texts.items()}
                yield self._explain_row(start, of_row, cells, codes[row : row + 1])

    def importances(self, frame: pl.DataFrame, codes: Codes, columns: Iterable[str]) -> dict[str, float]:
        """Each column's share of the absolute contributions. That of a condition is divided among its columns."""
        totals = {name: np.zeros(frame.height) for name in columns}
        for source, values in self.rough_values(frame, codes):
            for name in source.columns:
                totals[name] += values / len(source.columns)
        sizes = {name: float(np.abs(total).sum()) for name, total in totals.items()}
        whole = sum(sizes.values()) or 1
        return {name: round(sizes[name] / whole, 4) for name in sorted(sizes, key=lambda name: -sizes[name])}

    def rough_values(self, frame: pl.DataFrame, codes: Codes) -> Iterator[tuple[Source, Floats]]:
        """Each source's contribution to each row, from few orders. That is enough for a mean over many rows."""
        values = np.concatenate([
            shapley_values(partial(self._score, codes[rows]), starts, parts, _ORDERS_TO_RANK)
            for rows, starts, parts in self._in_blocks(frame)
        ])  # fmt: skip
        return zip(self.sources, values.T, strict=True)

    def _explain_row(self, start: Floats, parts: Floats, texts: Mapping[str, str | None], code: Codes) -> Explained:
        score, moving = partial(self._score, code), np.flatnonzero(parts.any(axis=1)).tolist()
        words: dict[int, list[str]] = {}
        vectors = []
        for at in moving:
            source = self.sources[at]
            if source.kind == "column" and (text := texts.get(source.name)):
                words[at], of_words = self._word_vectors(source.name, text)
                # What rounding leaves over is spread over the words, so that they add up to the column.
                vectors.append(of_words + (parts[at] - of_words.sum(axis=0)) / len(of_words))
            else:
                vectors.append(parts[at : at + 1])
        orders = _ORDERS if self.head else 2
        values = iter(shapley_values(score, start[None], np.vstack([parts[:0], *vectors])[None], orders)[0].tolist())
        contributions: list[Contribution] = []
        for at, of_source in zip(moving, vectors, strict=True):
            kind, name, _ = self.sources[at]
            amounts = [next(values) for _ in range(len(of_source))]
            contributions.append({"kind": kind, "name": name, "contribution": sum(amounts)})
            if at in words:
                pairs = zip(words[at], amounts, strict=True)
                contributions[-1]["words"] = [{"word": word, "contribution": amount} for word, amount in pairs]
        base = score(start[None, None]).item()
        total = base + sum(each["contribution"] for each in contributions)
        return Explained(total, base, largest_first(contributions))

    def _score(self, codes: Codes, points: Floats) -> Floats:
        logits = self.head(points.reshape(-1, points.shape[2])) if self.head else points
        return self.score(codes, logits.reshape(*points.shape[:2], -1))

    def _word_vectors(self, column: str, text: str) -> tuple[list[str], Floats]:
        of_text = WordsOfText(text)
        if not of_text.words:
            return [text], np.zeros((1, len(self.bias)), np.float32)
        projected = [of_text.features(encoder) @ weight for encoder, weight in self._text_encoders[column]]
        return of_text.words, np.sum(projected, axis=0)

    def _in_blocks(self, frame: pl.DataFrame) -> Iterator[tuple[range, Floats, Floats]]:
        """For some rows at a time, the first layer's output for the reference row and what each source adds to it."""
        size = max(_NUMBERS_AT_ONCE // (len(self.sources) * len(self.bias)), 1)
        columns = len(self.featurizer.types)
        for first in range(0, frame.height, size):
            block = frame.slice(first, size)
            matrix = self.featurizer.encode(block)
            parts = np.zeros((block.height, len(self.sources), len(self.bias)), np.float32)
            for _, column, features in self._encoders:
                parts[:, column] += matrix[:, features] @ self.weight[:, features].T
            if self.conditions:
                held, weight = self.conditions.encode(block), self.weight[:, matrix.shape[1] :]
                for source, conditions in self._layout[1].items():
                    parts[:, source] += held[:, conditions] @ weight[:, conditions].T
            seen = self.select(matrix) if self.select else np.ones((block.height, columns), bool)
            parts[:, :columns] = (parts[:, :columns] - self._reference) * seen[:, :, None]
            starts = self.bias + (seen[:, :, None] * self._reference).sum(axis=1)
            yield range(first, first + block.height), starts, parts

    @cached_property
    def _layout(self) -> tuple[list[Source], dict[int, list[int]]]:
        """The sources, and by the position of a source, the positions of the conditions that count for it.

        A condition on one column of a table, such as `age > 40`, counts for that column. Rules often cut a column in
        many places, and the column's effect would otherwise be scattered over them.
        """
        sources = [Source("column", name, [name]) for name in self.featurizer.types]
        positions = {source.name: at for at, source in enumerate(sources) if source.name in self._tabular.types}
        members: dict[int, list[int]] = {}
        for at, condition in enumerate(self.conditions.stated if self.conditions else []):
            read = sorted(columns_read(condition, list(self._text_encoders)))
            if len(read) == 1 and read[0] in positions:
                members.setdefault(positions[read[0]], []).append(at)
            else:
                members[len(sources)] = [at]
                sources.append(Source("condition", described(condition), read))
        return sources, members

    @cached_property
    def _tabular(self) -> Featurizer:
        return self.featurizer.only({name for name, type in self.featurizer.types.items() if type != "text"})

    @cached_property
    def _encoders(self) -> list[tuple[Encoder, int, slice]]:
        """Each encoder, the position of its column, and the positions of its features."""
        positions = {name: position for position, name in enumerate(self.featurizer.types)}
        ends = np.cumsum([encoder.width for encoder in self.featurizer.encoders]).tolist()
        return [
            (encoder, positions[encoder.column], slice(end - encoder.width, end))
            for encoder, end in zip(self.featurizer.encoders, ends, strict=True)
        ]

    @cached_property
    def _text_encoders(self) -> dict[str, list[tuple[Encoder, Floats]]]:
        """By column of text: its encoders, each with its weights in shape (features, units)."""
        found: dict[str, list[tuple[Encoder, Floats]]] = {
            name: [] for name, type in self.featurizer.types.items() if type == "text"
        }
        for encoder, _, features in self._encoders:
            if encoder.column in found:
                found[encoder.column].append((encoder, self.weight[:, features].T))
        return found

    @cached_property
    def _reference(self) -> Floats:
        """What each column adds to the first layer's output in the reference row, in shape (columns, units)."""
        means, width = np.zeros(self.weight.shape[1], np.float32), self.featurizer.width
        if self.average_features:
            is_text = np.pad(self.featurizer.features_of(self._text_encoders), (0, len(means) - width))
            means[~is_text] = self.average_features
        vectors = np.zeros((len(self.featurizer.types), len(self.bias)), np.float32)
        for _, column, features in self._encoders:
            vectors[column] += self.weight[:, features] @ means[features]
        for source, conditions in self._layout[1].items():
            if source < len(vectors):
                vectors[source] += self.weight[:, width:][:, conditions] @ means[width:][conditions]
        return vectors
