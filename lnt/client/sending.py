"""Getting what is on this machine into a request: the service reads no path."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from lnt import limits
from lnt.errors import InputError
from lnt.spec.files import names_a_file, read_bytes, read_document, read_rules
from lnt.spec.prediction import JSON, PARQUET

if TYPE_CHECKING:
    import polars as pl

    from lnt.data.table import Table

_TABLES = ("data.dataset", "data.validation", "data.test")


def open_table(source: Any) -> IO[bytes]:
    """A file as it is, a frame as Parquet, or arrays with several axes as .npz. The result has a `name`."""
    if isinstance(source, str | PathLike):
        try:
            return Path(source).open("rb")
        except OSError as error:
            raise InputError(f"cannot read {str(source)!r}: {error.strerror}") from None
    # These are slow to import, and most commands never need them.
    from lnt.data.arrays import write_npz
    from lnt.data.table import as_frame

    file = io.BytesIO()
    if isinstance(source, Mapping) and any(getattr(values, "ndim", 1) > 1 for values in source.values()):
        write_npz(file, source)
        file.name = "arrays.npz"
    else:
        as_frame(source).write_parquet(file)
        file.name = "frame.parquet"
    file.seek(0)
    return file


def document_and_folder(source: Any) -> tuple[dict[str, Any], Path]:
    """A request from a file, a mapping or a model, and the folder that its paths start from."""
    document, folder = source, Path()
    if isinstance(source, str | PathLike):
        document, folder = read_document(Path(source)), Path(source).parent
    elif hasattr(source, "model_dump"):
        document = source.model_dump(mode="json")
    if not isinstance(document, Mapping):
        raise InputError('a spec is an object, such as {"rules": "multi_good"}')
    return dict(document), folder


class Packer:
    """Replaces a request's rule files with their rules, and its tables with the ids that `upload` gives them."""

    def __init__(self, upload: Callable[[Any], str], folder: Path) -> None:
        self._upload, self._folder = upload, folder
        self.uploaded: dict[Path | int, str] = {}

    def pack(self, value: Any, path: str = "") -> Any:
        """`path` is the dotted place of `value` in an experiment."""
        if path in _TABLES:
            return self._dataset(value)
        if path == "rules" and names_a_file(value):
            return read_rules(self._folder / value)
        if isinstance(value, Mapping):
            return {key: self.pack(inner, f"{path}.{key}" if path else key) for key, inner in value.items()}
        return value

    def pack_each(self, values: Any, path: str) -> list[Any]:
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"grid: give a list of values for {path!r}", ("grid", path))
        return [self.pack(value, path) for value in list(values)]

    def _dataset(self, source: Any) -> Any:
        key: Path | int = id(source)
        if isinstance(source, PathLike) or (isinstance(source, str) and Path(source).suffix):
            key = source = (self._folder / source).absolute()
        elif not (hasattr(source, "columns") or isinstance(source, list | Mapping)):
            return source
        if key not in self.uploaded:
            self.uploaded[key] = self._upload(source)
        return self.uploaded[key]


def row_batches(rows: Any) -> tuple[str, Iterator[bytes]]:
    """A file, a frame or a list of rows as the bodies of requests for predictions, and their media type."""
    from lnt.data.table import as_frame, by_column
    from lnt.data.words import as_lists, holds_lists

    if isinstance(rows, str | PathLike):
        frame = read_table(Path(rows)).frame_for_any()
    else:
        frame = as_frame({name: as_lists(own) if holds_lists(own) else own for name, own in by_column(rows).items()})
    # The service reads Parquet as a table: far faster, but with one value in a cell and one notation throughout.
    if isinstance(rows, list | tuple) or frame.is_empty() or any(dtype.is_nested() for dtype in frame.dtypes):
        return JSON, _halved_to_fit(frame, _as_json)
    return PARQUET, _halved_to_fit(frame, _as_parquet)


def read_table(path: Path) -> "Table":
    from lnt.data.table import Table

    return Table.from_file(read_bytes(path), path.name)


def _as_json(frame: "pl.DataFrame") -> bytes:
    return f'{{"rows": {frame.write_json()}}}'.encode()


def _as_parquet(frame: "pl.DataFrame") -> bytes:
    frame.write_parquet(file := io.BytesIO(), compression="lz4", statistics=False)
    return file.getvalue()


def _halved_to_fit(frame: "pl.DataFrame", write: Callable[["pl.DataFrame"], bytes]) -> Iterator[bytes]:
    if frame.height <= limits.PREDICTED_ROWS and (
        len(body := write(frame)) <= limits.PREDICTION_BYTES or frame.height < 2
    ):
        yield body
        return
    half = frame.height // 2
    if "sentence" in frame:
        # A tagger must see the words of a sentence together.
        numbers = frame["sentence"].rle_id()
        half = numbers.search_sorted(numbers[half], "left") or half
    yield from _halved_to_fit(frame[:half], write)
    yield from _halved_to_fit(frame[half:], write)
