"""Predicting for a batch's file. This runs in the child process of a worker, which never uses the database."""

import io
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from lnt.batch.row_keys import RowKeys
from lnt.batch.scoring import Scoring
from lnt.data.parts import Part, read_parts
from lnt.errors import LntError, MissingFileError
from lnt.models.loading import read_model
from lnt.spec.batches import BatchOrder, BatchResult
from lnt.store.dataset_files import read_tables
from lnt.store.files import Files, batch_input_paths, batch_output_path
from lnt.store.jobs import Claim, Completion
from lnt.store.scratch import all_temporary_files_in_scratch


def predict_batch(claim: Claim, files: Files, on_progress: Callable[[float], object]) -> dict[str, Completion]:
    ((id, spec),) = claim.specs.items()
    order, (rows_path, model_path) = BatchOrder.model_validate_json(spec), batch_input_paths(id)
    model = read_model(io.BytesIO(files.read(model_path)))
    keys = RowKeys(order.keep, order.keep_if_present, numbered=True)
    with all_temporary_files_in_scratch() as folder, (folder / "predictions").open("w+b") as output:
        scoring = Scoring(model, _parts(order, files, rows_path, folder), keys, order.explain, on_progress)
        scoring.write_csv(output)
        files.write_from(batch_output_path(id, claim.attempt), output)
    result = BatchResult(rows=scoring.rows, notices=scoring.notices, **scoring.findings)
    return {id: Completion(columns={"result": result.model_dump_json()})}


def _parts(order: BatchOrder, files: Files, rows_path: str, folder: Path) -> Iterable[Part]:
    if order.dataset:
        try:
            return [Part(table) for table in read_tables(files, [order.dataset]).values()]
        except MissingFileError:
            raise LntError(f"the dataset {order.dataset} was deleted before the batch started") from None
    with files.open(rows_path) as stored, (folder / "rows").open("wb") as copy:
        shutil.copyfileobj(stored, copy)
    # With a name given, nothing that the user wrote is taken for a path or a query.
    return read_parts(folder / "rows", order.options, order.file_name or "input")
