"""Passing the parts of a table to a model, and writing its answers as they come."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple, Protocol

import polars as pl
from pydantic_core import to_json

from lnt.batch.predictions_csv import first_answer, predictions_csv
from lnt.batch.row_keys import RowKeys
from lnt.data.parts import Part, last_sentence_start
from lnt.spec.data import ColumnType
from lnt.spec.explanation import EXPLAINED_AT_ONCE
from lnt.spec.prediction import Prediction

ROWS_AT_ONCE = 20_000
_BYTES_EXPLAINED_AT_ONCE = 2 << 20
_MOST_NOTICES = 50


class _Answers(NamedTuple):
    predictions: list[Prediction]
    keys: list[dict[str, Any]]


class Scorer(Protocol):
    """A loaded model, or one that a service holds."""

    @property
    def columns(self) -> Mapping[str, ColumnType]: ...

    def input_check(self) -> Any: ...

    def checked_predictions(self, rows: Any, check: Any, explain: bool) -> list[Prediction]: ...


class Scoring:
    """One pass over a table. Afterwards it has the number of `rows`, the `notices` and the `findings` about them."""

    def __init__(
        self,
        model: Scorer,
        parts: Iterable[Part],
        keys: RowKeys,
        explain: bool = False,
        on_progress: Callable[[float], object] = lambda _: None,
    ) -> None:
        self._model, self._parts, self._keys = model, parts, keys
        self._explain, self._on_progress = explain, on_progress
        self._check, self._notices, self.rows = model.input_check(), dict[str, str](), 0

    @property
    def findings(self) -> dict[str, list[str]]:
        return {"warnings": self._check.warnings, "broken_columns": self._check.broken_columns}

    @property
    def notices(self) -> list[str]:
        return list(self._notices.values())

    def write_csv(self, file: IO[bytes]) -> None:
        example, waiting, has_headings = None, list[_Answers](), False
        for answers in self._answers():
            # The headings come from the first answer, so any empty rows above it must wait.
            waiting.append(answers)
            if example := example or first_answer(answers.predictions):
                for each in waiting:
                    file.write(predictions_csv(*each, example, with_headings=not has_headings).encode())
                    has_headings = True
                waiting.clear()
        for count, each in enumerate(waiting):
            file.write(predictions_csv(*each, with_headings=not count).encode())

    def write_json(self, file: IO[bytes]) -> None:
        """One object, with `predictions`, any keys under `rows`, and the findings."""
        file.write(b'{"predictions":[')
        with tempfile.TemporaryFile() as keys:
            for count, answers in enumerate(self._answers()):
                file.write(b"," * bool(count) + to_json(answers.predictions)[1:-1])
                if answers.keys:
                    keys.write((b"," if count else b'],"rows":[') + to_json(answers.keys)[1:-1])
            keys.seek(0)
            shutil.copyfileobj(keys, file)
        file.write(b"]," + to_json(self.findings)[1:] + b"\n")

    def _answers(self) -> Iterator[_Answers]:
        done = 0.0
        for part in self._parts:
            self._note(part.table.profile.notices)
            frame, keys = part.to_predict(self._model.columns), self._keys.of(part)
            for start, stop in _spans(frame, _rows_to_explain(frame) if self._explain else ROWS_AT_ONCE):
                with part.errors_with_lines(start):
                    predictions = self._model.checked_predictions(frame[start:stop], self._check, self._explain)
                self.rows += len(predictions)
                yield _Answers(predictions, keys[start:stop].to_dicts())
                self._on_progress(done + (part.progress - done) * stop / frame.height)
            done = part.progress

    def _note(self, notices: Iterable[str]) -> None:
        """Each part gives its own example after a colon, and one example is enough."""
        for notice in notices:
            if len(self._notices) < _MOST_NOTICES:
                self._notices.setdefault(notice.partition(": '")[0], notice)


def _rows_to_explain(frame: pl.DataFrame) -> int:
    """Each cell and each word gets a contribution, so fewer rows fit in an answer if they are wide or long."""
    bytes_per_row = 8 * frame.width + frame.estimated_size() / max(frame.height, 1)
    return min(EXPLAINED_AT_ONCE, int(_BYTES_EXPLAINED_AT_ONCE / max(bytes_per_row, 1)) + 1)


def _spans(frame: pl.DataFrame, most: int) -> Iterator[tuple[int, int]]:
    """Ranges of at most this many rows, which keep each sentence's words together."""
    start = 0
    while start < frame.height:
        stop = min(start + most, frame.height)
        if stop < frame.height:
            stop = start + (last_sentence_start(frame[start : stop + 1]) or most)
        yield start, stop
        start = stop
