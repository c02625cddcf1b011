"""Choosing the reader for a file by the ending of its name."""

import csv
import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

import polars as pl
import regex  # type: ignore[import-untyped]

from lnt.data.files.conll import refuse_conll
from lnt.data.files.delimited import read_delimited
from lnt.data.files.json_rows import read_json, read_json_lines
from lnt.data.files.raw import RawTable
from lnt.data.files.sizes import bytes_in_texts_and_lists, check_unpacked, collect_within_limits
from lnt.data.files.text import decode
from lnt.data.files.unpacking import unreadable
from lnt.data.files.workbooks import read_workbook
from lnt.errors import InputError
from lnt.spec.reading import ReadOptions


def read_file(content: bytes, name: str, options: ReadOptions) -> RawTable:
    ending = PurePath(name).suffix.lower()
    if ending not in (endings := [*_TEXT_READERS, *_BINARY_READERS]):
        raise InputError(
            f"cannot tell the format from the name; end it in one of {', '.join(endings)}, .conll, .sentences, .npz"
        )
    if not content or content.isspace():
        raise InputError("the file is empty")
    try:
        if ending in _BINARY_READERS:
            return _BINARY_READERS[ending](content, options)
        text, encoding = decode(content, options.encoding)
        if ending == ".txt" and options.header_row is None:
            refuse_conll(text)
        table = _TEXT_READERS[ending](text, options)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise unreadable(ending, error) from None
    notices = [*encoding_notices(text, encoding), *table.notices]
    return replace(table, notices=notices, detected=table.detected | {"encoding": encoding})


def encoding_notices(text: str, encoding: str) -> list[str]:
    """An example lets the user see at a glance whether the encoding was the right one."""
    if encoding == "utf-8":
        return []
    example = regex.search(r"\w{0,15}[^\x00-\x7f]\w{0,15}", text[:1_000_000])
    check = f", which gives {example[0]!r}. If that is garbled, set encoding (--encoding)" if example else ""
    return [f"Read the text as {encoding}{check}."]


def _read_parquet(content: bytes, _: ReadOptions) -> RawTable:
    table = pl.scan_parquet(io.BytesIO(content))
    check_unpacked(bytes_in_texts_and_lists(table))
    return RawTable(collect_within_limits(table))


_TEXT_READERS: dict[str, Callable[[str, ReadOptions], RawTable]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}
_BINARY_READERS: dict[str, Callable[[bytes, ReadOptions], RawTable]] = {
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".xls": read_workbook,
    ".parquet": _read_parquet,
}
