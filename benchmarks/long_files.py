"""The peak memory and CPU time of `lnt predict` as its input grows: `python -m benchmarks.long_files [ROWS ...]`."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl

import lnt
from tests.support import LNT, LOAN_RULES, QUICK, loans

PART_ROWS = 100_000


def write_inputs(folder, rows):
    with (folder / "rows.csv").open("wb") as text, closing(sqlite3.connect(folder / "rows.db")) as database, database:
        database.execute("DROP TABLE IF EXISTS loans")
        database.execute("CREATE TABLE loans (income REAL, debt REAL, home TEXT)")
        for count, start in enumerate(range(0, rows, PART_ROWS)):
            part = loans(min(PART_ROWS, rows - start), seed=count).drop("label")
            part.write_csv(text, include_header=not count)
            database.executemany("INSERT INTO loans VALUES (?, ?, ?)", part.rows())
    pl.scan_csv(folder / "rows.csv").sink_parquet(folder / "rows.parquet")


def measure(folder, table):
    """Peak memory in MiB, and CPU seconds. A small process starts it, since a child inherits its parent's peak."""
    script = "import os, sys; _, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    script += "assert not status; print(used.ru_maxrss, used.ru_utime + used.ru_stime)"
    command = [sys.executable, "-c", script, LNT, "predict", "model.zip", table, "-o", "answers.csv"]
    environment = os.environ | {"LNT_SQL_URL": "sqlite:///rows.db"}
    with (folder / "rows.csv").open("rb") as rows:
        peak, seconds = subprocess.check_output(command, cwd=folder, stdin=rows, env=environment).split()
    return int(peak) >> (20 if sys.platform == "darwin" else 10), float(seconds)


def main(sizes):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lnt.run(QUICK | {"data": {"dataset": loans(400, 60)}, "rules": LOAN_RULES}).model.save(folder / "model.zip")
        for rows in sizes:
            write_inputs(folder, rows)
            for table in ("rows.csv", "-", "rows.parquet", "SELECT * FROM loans"):
                peak, seconds = measure(folder, table)
                print(f"{rows:>12,} rows  {table:<20} {peak:>5} MiB  {seconds:6.1f} CPU s", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1_000_000, 12_000_000])
