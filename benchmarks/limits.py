"""Input past each limit, sent to a real service and command line whose every process has a cap on memory.

    python -m benchmarks.limits

These inputs are slow to build or to refuse; tests/test_limits.py tries the quick ones.
Each must be refused in time, with a message that names the limit. It takes about two minutes, on Linux.
"""

import gzip
import http.client
import io
import resource
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xlsxwriter

from benchmarks.harness import markdown_table
from lnt import limits
from tests.support import QUICK, Service, loans, run_lnt
from tests.theories import npz

MEMORY = 3 << 30
SECONDS = 30

Case = tuple[str, Callable[[], Callable[[], str]], str]
"""A name; a function that builds the input, and returns one that tries it; and a part of the right refusal."""

_CHUNK = 32 << 20
_CHUNKS = limits.UNPACKED_BYTES // _CHUNK + 1


def _refusal(answer: Any) -> str:
    return answer.text if answer.status_code in (413, 422) else f"status {answer.status_code}"


@cache
def _zip_bomb(member: str) -> bytes:
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(member, "w", force_zip64=True) as stream,
    ):
        for _ in range(_CHUNKS):
            stream.write(bytes(_CHUNK))
    return file.getvalue()


def _parquet(table: pl.LazyFrame, **options: Any) -> bytes:
    file = io.BytesIO()
    table.sink_parquet(file, statistics=False, **options)
    return file.getvalue()


def _workbook(cells: dict[str, str]) -> bytes:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for place, text in cells.items():
            sheet.write(place, text)
    return file.getvalue()


def _header(columns: int) -> bytes:
    return ",".join(f"x{n}" for n in range(columns)).encode() + b"\n"


def files(service: Service) -> Iterator[Case]:
    def upload(name: str, build: Callable[[], bytes]) -> Callable[[], Callable[[], str]]:
        def built() -> Callable[[], str]:
            content = build()
            return lambda: _refusal(service.post("/datasets", files={"file": (name, content)}))

        return built

    def announce() -> str:
        headers = {"Content-Length": str(limits.UPLOAD_BYTES + 1), "Content-Type": "multipart/form-data; boundary=b"}
        with closing(http.client.HTTPConnection(service.base_url.host, service.base_url.port, SECONDS)) as connection:
            connection.request("POST", "/datasets", headers=headers)
            return connection.getresponse().read().decode()

    yield "an upload", lambda: announce, "larger than the limit"
    zipped, rows, unpacks = partial(_zip_bomb, "model.json"), limits.ROWS + 1, "unpacks to more than"
    long_texts = pl.concat([pl.LazyFrame({"x": ["a" * _CHUNK]})] * 3 * _CHUNKS)
    shared_text = dict.fromkeys((f"A{row}" for row in range(1, 70_000)), "a" * 32_000)
    for name, build, message in [
        ("bomb.csv.gz", lambda: gzip.compress(bytes(_CHUNK)) * 20 * _CHUNKS, unpacks),
        *((f"bomb.{ending}", zipped, unpacks) for ending in ("zip", "xlsx", "npz")),
        ("long_texts.parquet", lambda: _parquet(long_texts, row_group_size=1), unpacks),
        ("shared_text.xlsx", lambda: _workbook(shared_text), unpacks),
        ("far_cell.xlsx", lambda: _workbook({"A1": "x", "XFD1000000": "y"}), "cells, and the limit"),
        ("rows.csv", lambda: b"x\n" + b"1\n" * rows, "rows, and the limit"),
        ("rows.jsonl", lambda: b'{"x":1}\n' * rows, "rows, and the limit"),
        ("rows.parquet", lambda: _parquet(pl.LazyFrame().select(x=pl.repeat(True, 10 * rows))), "rows, and the limit"),
        ("rows.npz", lambda: npz(x=np.zeros(rows, bool)), "rows, and the limit"),
        ("columns.csv", lambda: _header(limits.COLUMNS + 1) * 2, "columns, and the limit"),
        ("columns.jsonl", lambda: b"".join(b'{"x%d":1}\n' % n for n in range(200_000)), "cells, and the limit"),
        ("short_rows.csv", lambda: _header(10_000) + b"1\n" * 1_000_000, "cells, and the limit"),
        ("deep.jsonl", lambda: b'{"x":' * 100_000 + b"1" + b"}" * 100_000, "line 1"),
    ]:
        yield name, upload(name, build), message


def slow_requests(service: Service) -> Iterator[Case]:
    def post(route: str, **options: Any) -> Callable[[], Callable[[], str]]:
        return lambda: lambda: _refusal(service.post(route, **options))

    patterns = [{"when": f"matches(home, '\\w{{200}}{n}')", "then": "repaid"} for n in range(limits.RULES)]
    slow = {"data": {"dataset": service.upload(loans(40))}, "rules": patterns}
    yield "slow patterns", post("/experiments", json=slow), "seconds to compile"
    epochs = {"hyperparameters.epochs": list(range(1, 4_000))}
    grid = {"base": {"rules": [{"when": "x1 > 0", "then": 1}] * limits.RULES}, "grid": epochs}
    yield "a grid of large specs", post("/sweeps", json=grid), "with this many rules the limit"
    rows = {"rows": [{}] * (limits.PREDICTED_ROWS + 1)}
    service.metrics(id := service.submit(QUICK))
    yield "rows to predict", post(f"/experiments/{id}/predict", json=rows), f"at most {limits.PREDICTED_ROWS}"


def local_files(folder: Path) -> Iterator[Case]:
    def command(name: str, build: Callable[[], bytes], *arguments: str) -> Callable[[], Callable[[], str]]:
        def built() -> Callable[[], str]:
            (folder / name).write_bytes(build())
            return lambda: " ".join(run_lnt(arguments[0], folder / name, *arguments[1:]).stderr.split())

        return built

    (folder / "rows.csv").write_text("x\n1\n")
    aliases = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    yield "YAML aliases", command("spec.yaml", aliases.encode, "run"), "aliases are written out"
    for name in ("deep.yaml", "deep.json"):
        yield name, command(name, lambda: b"[" * 100_000 + b"]" * 100_000, "run"), "nested too deeply"
    bomb = command("model.zip", partial(_zip_bomb, "model.json"), "predict", str(folder / "rows.csv"))
    yield "a model file", bomb, "unpacks to"


def main() -> None:
    row, missed = markdown_table("Input", "Seconds", "Outcome"), 0
    # The service and the commands inherit the cap. This process lifts its own to build the inputs.
    free = resource.getrlimit(resource.RLIMIT_DATA)
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA)
    cap((MEMORY, free[1]))
    with tempfile.TemporaryDirectory() as home, Service(Path(home), log_level="warning") as service:
        for cases in (slow_requests(service), files(service), local_files(Path(home))):
            for name, build, expected in cases:
                cap(free)
                attempt = build()
                cap((MEMORY, free[1]))
                started = time.perf_counter()
                said = attempt()
                seconds = time.perf_counter() - started
                right = expected in said and seconds < SECONDS
                missed += not right
                row(name, f"{seconds:.1f}", "refused" if right else f"MISSED: {said[-200:]}")
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
