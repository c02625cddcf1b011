"""Passing the parts of a table to a model, and writing its answers as they come."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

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


@dataclass
class Scoring:
    """One pass over a table. Afterwards it has the number of `rows`, and the `notices` about how they were read."""

    parts: Iterable[Part]
    columns: Mapping[str, ColumnType]
    """The model's, if they are known."""
    predict: Callable[[pl.DataFrame], list[Prediction]]
    keys: RowKeys
    on_progress: Callable[[float], object] = float
    explains: bool = False
    """Whether `predict` gives contributions. They take far more memory, so it then gets fewer rows at once."""
    rows: int = 0
    _notices: dict[str, str] = field(default_factory=dict)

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

    def write_json(self, file: IO[bytes], more_fields: Callable[[], Mapping[str, Any]] = dict) -> None:
        """One object, with `predictions`, any keys under `rows`, and the fields that are known only at the end."""
        file.write(b'{"predictions":[')
        with tempfile.TemporaryFile() as keys:
            for count, answers in enumerate(self._answers()):
                file.write(b"," * bool(count) + to_json(answers.predictions)[1:-1])
                if answers.keys:
                    keys.write((b"," if count else b'],"rows":[') + to_json(answers.keys)[1:-1])
            keys.seek(0)
            shutil.copyfileobj(keys, file)
        fields = more_fields()
        file.write(b"]" + b"," * bool(fields) + to_json(fields)[1:] + b"\n")

    def _answers(self) -> Iterator[_Answers]:
        done = 0.0
        for part in self.parts:
            self._note(part.table.profile.notices)
            frame, keys = part.to_predict(self.columns), self.keys.of(part)
            for start, stop in _spans(frame, _rows_to_explain(frame) if self.explains else ROWS_AT_ONCE):
                with part.errors_with_lines(start):
                    predictions = self.predict(frame[start:stop])
                self.rows += len(predictions)
                yield _Answers(predictions, keys[start:stop].to_dicts())
                self.on_progress(done + (part.progress - done) * stop / frame.height)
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
