"""Uploading or inlining the local files and frames that a request names, since the service cannot read local paths."""

import io
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import IO, Any

from pydantic import TypeAdapter

from lnt.errors import InputError, located
from lnt.spec.base import validate
from lnt.spec.data import Datasets
from lnt.spec.files import names_a_file, read_document, read_rules
from lnt.spec.queries import is_query, query_in
from lnt.spec.reading import ReadOptions

_TABLES = ("data.dataset", "data.validation", "data.test", "data.unlabeled")
_OPTIONS = {f"data.{name}": name for name in (*ReadOptions.model_fields, "options_for")}
_DATASETS = TypeAdapter(Datasets)


def open_table(source: Any) -> IO[bytes]:
    """A file as it is, a frame or a query as Parquet, or arrays with several axes as .npz. The result has a `name`."""
    if query := query_in(source):
        from lnt.data.sql import read_sql

        source = read_sql(query)
    if isinstance(source, str | PathLike):
        try:
            return Path(source).open("rb")
        except OSError as error:
            raise InputError(f"cannot read {str(source)!r}: {error.strerror}") from None
    # These are slow to import, and most commands never need them.
    from lnt.data.files.arrays import write_npz
    from lnt.data.files.frames import as_frame

    file = io.BytesIO()
    if isinstance(source, Mapping) and any(getattr(values, "ndim", 1) > 1 for values in source.values()):
        write_npz(file, source)
        file.name = "arrays.npz"
    else:
        # Row groups would follow the frame's chunks, and a repeated upload is recognised by having the same bytes.
        as_frame(source).rechunk().write_parquet(file)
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


class LocalFiles:
    """Replaces a request's rule files with their rules, and its tables with the ids that `upload` gives them."""

    def __init__(self, upload: Callable[[Any, ReadOptions], str], folder: Path) -> None:
        self._upload, self._folder = upload, folder
        self.uploaded: dict[tuple[Path | str | int, str], str] = {}
        self._options: dict[str, Any] = {}
        """The reading options that the request's `data` has."""
        self._sources: list[Any] = []
        """References that keep the frames alive. They are recognised by `id`, which a new object could reuse."""

    def resolve(self, value: Any, path: str = "") -> Any:
        """`path` is the dotted place of `value` in an experiment."""
        if path in _TABLES:
            return self._dataset(value, role=path.removeprefix("data."))
        if path == "rules" and names_a_file(value):
            return read_rules(self._folder / value)
        if isinstance(value, Mapping):
            paths = {key: f"{path}.{key}" if path else key for key in value}
            self._options |= {_OPTIONS[paths[key]]: value[key] for key in value if paths[key] in _OPTIONS}
            return {key: self.resolve(inner, paths[key]) for key, inner in value.items()}
        return value

    def resolve_each(self, values: Any, path: str) -> list[Any]:
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"grid: give a list of values for {path!r}", ("grid", path))
        return [self.resolve(value, path) for value in list(values)]

    def _dataset(self, source: Any, role: str) -> Any:
        origin: Path | str | int = id(source)
        if is_query(source):
            origin = source
        elif isinstance(source, PathLike) or (isinstance(source, str) and Path(source).suffix):
            origin = source = (self._folder / source).absolute()
        elif not (hasattr(source, "columns") or isinstance(source, list | Mapping)):
            return source
        with located("data", subject="data"):
            options = validate(_DATASETS, {"dataset": role, **self._options}).read_options(role)
        if (key := (origin, options.model_dump_json())) not in self.uploaded:
            self.uploaded[key] = self._upload(source, options)
            self._sources.append(source)
        return self.uploaded[key]
