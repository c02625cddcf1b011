"""`lnt.predict_file`, which does in Python what `lnt predict` does."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any

from lnt.batch.row_keys import RowKeys
from lnt.batch.scoring import Scoring
from lnt.data.parts import read_parts, source_name
from lnt.models.loading import Predictor
from lnt.spec.findings import warn_or_refuse
from lnt.spec.output_files import replacing
from lnt.spec.reading import log_notices, read_options


def predict_file(
    model: Predictor,
    table: str | PathLike[str] | IO[bytes],
    output: str | PathLike[str],
    keep: Sequence[str] = (),
    explain: bool = False,
    allow_broken: bool = False,
    **options: Any,
) -> int:
    """Write the predictions for a file or a SQL query of any length as CSV, and return the number of rows.

    `keep` names columns to copy, and `options` say how to read the table. After an error, `output` is unchanged.
    A column that is plainly unlike that of training raises an InputError, unless `allow_broken` is set.
    """
    keys = RowKeys([keep] if isinstance(keep, str) else keep)
    scoring = Scoring(model, read_parts(table, read_options(options)), keys, explain)
    with replacing(Path(output)) as file:
        scoring.write_csv(file)
        warn_or_refuse(**scoring.findings, allow_broken=allow_broken)
    log_notices(source_name(table), scoring.notices)
    return scoring.rows
