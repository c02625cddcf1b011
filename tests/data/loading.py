"""The data of an experiment from columns, by way of storage."""

import polars as pl

from lnt.data.experiment_data import load_data
from lnt.data.loading import table_from_frame
from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.spec.data import TableData


def table_data(columns, test=None, **options):
    tables = {"train": Table.from_bytes(table_from_frame(pl.DataFrame(columns)).to_bytes())}
    if test is not None:
        tables["test"] = table_from_frame(pl.DataFrame(test))
    data = TableData(dataset="train", test="test" if "test" in tables else None, **options)
    return load_data(data, resolve_schema(data, {name: t.profile for name, t in tables.items()}), tables, [0])
