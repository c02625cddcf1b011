"""Checking and queuing a batch. The file itself is first read by the worker."""

from typing import IO

from lnt.errors import InputError, NotFoundError
from lnt.spec.batches import BatchOrder
from lnt.spec.records import Accepted
from lnt.store import Store, batches, datasets
from lnt.store.named_models import Version
from lnt_service.runs import identifying_columns
from lnt_service.stored_models import StoredModel


def submit_batch(
    store: Store, model: StoredModel, order: BatchOrder, rows: IO[bytes] | None, created_by: str | None
) -> Accepted:
    if order.dataset:
        if order.options.given():
            raise InputError("a dataset has been read already; send its file, or reread it with those options first")
        try:
            order.file_name = datasets.summary(store, order.dataset).name
        except NotFoundError as error:
            raise InputError(f"{error}; {datasets.HOW_TO_UPLOAD}", ("dataset",)) from None
    order.keep_if_present = identifying_columns(store, model)
    reference = model.origin.reference if isinstance(model.origin, Version) else model.origin
    content = model.read()[1].to_bytes()
    return batches.add(store, order, content, rows, model=reference, seed=model.seed, created_by=created_by)
