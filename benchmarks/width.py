"""Every kind and feature through each interface, beside the library call that does the same work.

A command's start-up is what it takes beyond the library call on a trivial input, and its ratio leaves that out.
Nothing is taken off for HTTP or the client, as the service is already running.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import lnt
from benchmarks.harness import markdown_table, seconds, warm_service
from benchmarks.width_cases import CASES, Action, Bench, Ways
from benchmarks.width_inputs import Inputs
from tests.support import LNT, Service, clean_environment

MOST_RATIO, SLOW_SECONDS = 1.2, 1.0
SIZES = {"small": 0.05, "large": 1.0}
INTERFACES = {"http": "HTTP", "client": "lnt.Client", "local": "Command, alone", "remote": "Command, with the service"}


def actions(ways: Ways, service: Service) -> dict[str, Action]:
    """The ways that a case has, by name."""

    def command(arguments: Sequence[object]) -> None:
        environment = clean_environment(url=service.base_url)
        done = subprocess.run([LNT, *map(str, arguments)], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    return {name: way if callable(way) else partial(command, way) for name, way in vars(ways).items() if way}


@contextmanager
def prepared(case: Callable[[Bench], Ways], service: Service, scale: float) -> Iterator[dict[str, Action]]:
    with tempfile.TemporaryDirectory() as folder, lnt.Client(str(service.base_url)) as client:
        yield actions(case(Bench(service, client, Inputs(Path(folder), scale))), service)


def fastest(ways: dict[str, Action], repeats: int) -> dict[str, float]:
    """The ways take turns, so that a disturbance does not fall on one alone."""
    rounds = [{name: seconds(way) for name, way in ways.items()} for _ in range(repeats)]
    return {name: min(own[name] for own in rounds) for name in ways}


def start_ups(ways: dict[str, Action], repeats: int) -> dict[str, float]:
    """It also lets the library and the service import what the case needs."""
    for name in ways.keys() & {"library", "http"}:
        ways[name]()
    took = fastest({name: ways[name] for name in ways.keys() - {"http", "client"}}, repeats)
    return {name: max(took[name] - took["library"], 0) for name in took.keys() - {"library"}}


def cell(took: float, start_up: float, library: float) -> str:
    """A ratio for a call that takes over a second, and otherwise seconds."""
    beyond = max(took - start_up, 0)
    if max(beyond, library) <= SLOW_SECONDS:
        return f"{beyond:.3f} s"
    return f"**{beyond / library:.2f}x**" if beyond / library > MOST_RATIO else f"{beyond / library:.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--repeats", type=int, default=1, help="the fastest of this many counts")
    given = parser.parse_args()
    print_row = markdown_table("Case", "Size", "Library, s", *INTERFACES.values(), "Start-up of commands, s")
    with warm_service(log_level="warning") as service:
        for name in given.cases:
            with prepared(CASES[name], service, scale=0) as ways:
                start_up = start_ups(ways, given.repeats)
            for size in given.sizes:
                with prepared(CASES[name], service, SIZES[size]) as ways:
                    took = fastest(ways, given.repeats)
                library = took["library"]
                cells = [cell(took[way], start_up.get(way, 0), library) if way in took else "" for way in INTERFACES]
                print_row(
                    name, size, f"{library:.3f}", *cells, "; ".join(f"{start_up[way]:.1f}" for way in sorted(start_up))
                )


if __name__ == "__main__":
    main()
