"""`lnt.predict_file`, which does in Python what `lnt predict` does."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any

from lnt.batch.row_keys import RowKeys
from lnt.batch.scoring import Scoring
from lnt.data.parts import read_parts, source_name
from lnt.models.loading import Predictor
from lnt.spec.output_files import replacing
from lnt.spec.reading import log_notices, read_options


def predict_file(
    model: Predictor,
    table: str | PathLike[str] | IO[bytes],
    output: str | PathLike[str],
    keep: Sequence[str] = (),
    **options: Any,
) -> int:
    """Write the predictions for a file or a SQL query of any length as CSV, and return the number of rows.

    `keep` names columns to copy, and `options` say how to read the table. After an error, `output` is unchanged.
    """
    parts = read_parts(Path(table) if isinstance(table, PathLike) else table, read_options(options))
    scoring = Scoring(parts, model.columns, model.predictions, RowKeys([keep] if isinstance(keep, str) else keep))
    with replacing(Path(output)) as file:
        scoring.write_csv(file)
    log_notices(source_name(table), scoring.notices)
    return scoring.rows
