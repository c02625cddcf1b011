"""The page's two costs: the list at 200 and at 20,000 experiments, and feedback on rules against their evaluation."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import get_args

import polars as pl

from benchmarks.harness import options, seconds
from benchmarks.tracking import fetch, milliseconds
from lnt.data.loading import table_from_file
from lnt.evaluation.rule_check import RuleChecker
from lnt.rules.columns.binding import bind_rules
from lnt.spec.data import TableData
from lnt.spec.listing import Sort
from lnt.spec.rules import RULES
from lnt_service.web.listing import RESULTS
from lnt_service.web.rendering import KINDS
from tests.listed import fill
from tests.servers import postgres_database
from tests.support import Service, opened_store

SIZES = (200, 20_000)
EDITS = 40
BY_RESULT = [f"result={value}" for values in RESULTS.values() for value in values]
BY_KIND = [f"kind={kind}" for kind in KINDS]
VIEWS = {
    "no filter": [""],
    "one filter": [*BY_RESULT, *BY_KIND],
    "two filters": [f"{result}&{kind}" for result in BY_RESULT for kind in BY_KIND[::3]],
    "a search that many match": ["search=tude"],
    "a search that none match": ["search=absent"],
}


@contextmanager
def listing(size: int, postgres: bool) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder, postgres_database() if postgres else nullcontext() as url:
        settings = {"database_url": url} if url else {}
        with opened_store(home=Path(folder), **settings) as store:
            fill(store, size)
            if postgres:
                # As its own housekeeping would have, on a list that grew over time.
                with store.database.read() as connection:
                    connection.exec_driver_sql("VACUUM ANALYZE")
        with Service(Path(folder), workers=0, log=Path(folder, "log"), **settings) as service:
            yield service.base_url.port


def time_the_list(postgres: bool) -> None:
    print(f"The list on {'Postgres' if postgres else 'SQLite'}, in ms at {SIZES[0]} and at {SIZES[1]:,} experiments")
    with listing(SIZES[0], postgres) as short, listing(SIZES[1], postgres) as long:
        for name, views in VIEWS.items():
            paths = [f"/ui/experiments?sort={sort}&{view}" for view in views for sort in get_args(Sort)]
            times = [milliseconds(7, (short, path), (long, path)) for path in paths]
            middle, slowest = (
                " and ".join(f"{pick(own):.1f}" for own in zip(*times, strict=True)) for pick in (median, max)
            )
            print(f"  {name}, {len(paths)} views: median {middle}, slowest {slowest}")


def time_feedback(census: Path) -> None:
    """Each edit has a threshold that is new to the service, so nothing about the edited rule is remembered."""
    rules, files = json.loads((census / "rules.json").read_text()), {"dataset": "train.csv", "validation": "valid.csv"}
    tables = {name: table_from_file((census / name).read_bytes(), name) for name in files.values()}
    checker = RuleChecker(TableData(**files), tables)
    thresholds = iter(range(1_000, 10_000))

    def edited() -> dict[str, str]:
        return rules[0] | {"when": f"capital_gain > {next(thresholds)} and relationship == 'Husband'"}

    def evaluate() -> None:
        bind_rules(RULES.validate_python([edited()]), checker.schema).apply(checker.frame)

    alone = 1e3 * median(seconds(evaluate) for _ in range(EDITS))
    print(f"Feedback on {len(checker.labels):,} rows. The rule takes {alone:.1f} ms, allowing {2 * alone + 50:.1f} ms")
    with tempfile.TemporaryDirectory() as home, Service(Path(home), workers=0, log=Path(home, "log")) as service:
        data = {role: service.upload(pl.read_csv(census / name)) for role, name in files.items()}
        ask = partial(fetch, HTTPConnection("127.0.0.1", service.base_url.port))
        for path, more in (("/rules/feedback", {"focus": 0}), ("/rules/check", {})):
            for others in ([], rules[1:]):
                bodies = [{"data": data, "rules": [edited(), *others], **more} for _ in range(EDITS + 1)]
                first, *times = (1e3 * seconds(partial(ask, path, body)) for body in bodies)
                print(
                    f"  {path}, editing 1 of {1 + len(others)}: median {median(times):.1f} ms, "
                    f"slowest {max(times):.1f} ms, after a first call of {first:.0f} ms"
                )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--postgres", action="store_true", help="keep the list in Postgres, not in SQLite")
    given = parser.parse_args()
    time_the_list(given.postgres)
    time_feedback(given.shared / "data/census")


if __name__ == "__main__":
    main()
