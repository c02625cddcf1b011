"""Time and peak memory from a CSV file to a trained model, at full size and at a tenth of it."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import lnt
from benchmarks import generated
from benchmarks.harness import markdown_table, seconds, warm_service

MOST_GB, MOST_GROWTH = 4, 12
TEST_ROWS = 5_000


@dataclass(frozen=True)
class Case:
    make: Callable[[int], generated.Sample]
    rows: int
    labels: int


CASES = {
    "table": Case(generated.table, 1_000_000, 300),
    "texts": Case(generated.texts, 200_000, 300),
    "labeled_table": Case(generated.table, 1_000_000, 1_000_000),
    "labeled_texts": Case(generated.texts, 200_000, 200_000),
}


def write_spec(case: Case, rows: int, folds: bool, folder: Path) -> Path:
    sample = case.make(rows + TEST_ROWS)
    sample.with_labels(case.labels).head(rows).write_csv(folder / "train.csv")
    sample.frame.tail(TEST_ROWS).write_csv(folder / "test.csv")
    data = {"dataset": "train.csv", "test": None if folds else "test.csv"}
    (path := folder / "spec.json").write_text(json.dumps({"data": data, "rules": sample.rules}))
    return path


def measure(action: Callable[[], object]) -> tuple[float, float]:
    """Its seconds, and the most GB that the processes below this one held together."""
    peak = 0
    with ThreadPoolExecutor() as thread:
        running = thread.submit(seconds, action)
        while not running.done():
            family = psutil.Process().children(recursive=True)
            for _ in range(10):
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(process.memory_info().rss for process in family))
                wait([running], timeout=0.02)
    return running.result(), peak / 1e9


def in_python(spec: Path) -> tuple[float, float]:
    return measure(lambda: subprocess.check_call([sys.executable, "-c", "import lnt, sys; lnt.run(sys.argv[1])", spec]))


def through_the_service(spec: Path) -> tuple[float, float]:
    with warm_service(workers=1) as service, lnt.Client(str(service.base_url)) as client:
        return measure(lambda: client.wait(client.submit(spec)))


WAYS = {"python": in_python, "service": through_the_service}


def cell(tenth: float, whole: float, digits: int, most: float = float("inf")) -> list[str]:
    growth = whole / tenth
    bold = "**" * (whole > most or growth > MOST_GROWTH)
    return [f"{tenth:.{digits}f}", f"{bold}{whole:.{digits}f} ({growth:.1f}x){bold}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["table", "texts"])
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--folds", action="store_true", help="give no test table, so that folds judge the model")
    given = parser.parse_args()
    print_row = markdown_table("Input", "Way", "Seconds, a tenth", "Seconds, all", "GB, a tenth", "GB, all")
    for name in given.cases:
        case = CASES[name]
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            sizes = ((case.rows // 10, small), (case.rows, large))
            specs = [write_spec(case, rows, given.folds, Path(folder)) for rows, folder in sizes]
            for way in given.ways:
                times, peaks = zip(*map(WAYS[way], specs), strict=True)
                print_row(f"{name}, {case.rows:,} rows", way, *cell(*times, 0), *cell(*peaks, 2, MOST_GB))


if __name__ == "__main__":
    main()
