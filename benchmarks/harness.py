"""What the benchmarks share: their options, a warm service, and a way to run a peer."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support import QUICK, Service, eventually


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/ and yardsticks/")
    parser.add_argument("--peers", default=sys.executable, help="the Python of the environment that holds the peers")
    return parser


@contextmanager
def warm_service(workers: int = 2, **settings: Any) -> Iterator[Service]:
    """A service with an empty database, whose workers are up and have run a job."""
    with tempfile.TemporaryDirectory() as home, Service(Path(home), workers, **settings) as service:
        eventually(lambda: service.get("/health").json()["workers"] == workers)
        for id in [service.submit(QUICK) for _ in range(workers)]:
            service.metrics(id)
        yield service


def run_peer(python: str, script: Path, *arguments: object) -> Any:
    """Run a script, and return the JSON on the last line that it prints."""
    return json.loads(subprocess.check_output([python, script, *map(str, arguments)]).splitlines()[-1])


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def markdown_table(*headings: str) -> Callable[..., None]:
    """Print the head of a table, and return a function that prints a row of it."""

    def print_row(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |", flush=True)

    print_row(*headings)
    print("|---" * len(headings) + "|")
    return print_row
