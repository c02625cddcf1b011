from itertools import product
from typing import get_args

import pytest
from sqlalchemy import event

from lnt.spec.distill import DistillExperiment
from lnt.spec.listing import ExperimentQuery, Sort
from lnt.spec.metrics import Status
from lnt.store import experiments
from tests.listed import fill
from tests.support import opened_store

RESULTS = [
    *({"status": status} for status in ("succeeded", "failed", "queued")),
    *({"outcome": outcome} for outcome in ("helped", "hurt")),
]
KINDS = [{"kind": kind} for kind in ("distill", "solver_layer", "logic_layer")]
FILTERS = [result | kind for result in [{}, *RESULTS] for kind in [{}, *KINDS]]


def every_page(store, **wanted):
    items, cursor = [], None
    while True:
        page = experiments.page(store, ExperimentQuery(limit=25, cursor=cursor, **wanted))
        items += page.items
        if not (cursor := page.next):
            return items


def test_every_order_and_filter_gives_what_sorting_by_hand_gives(store):
    fill(store, 60)
    oldest_first = every_page(store, sort="created_at")
    for sort, wanted in product(get_args(Sort), FILTERS):
        field, descending = sort.removeprefix("-"), sort.startswith("-")
        kept = [one for one in oldest_first if wanted.items() <= vars(one).items()][:: -1 if descending else 1]
        known = [one for one in kept if field != "created_at" and vars(one)[field] is not None]
        expected = sorted(known, key=lambda one: vars(one)[field], reverse=descending)
        assert every_page(store, sort=sort, **wanted) == expected + [one for one in kept if one not in known]


@pytest.mark.parametrize(("search", "count"), [("ÉTUDE 1", 11), ("1%", 0), ("_", 0)])
def test_a_search_ignores_letter_case_in_any_script_and_knows_no_wildcard(store, search, count):
    fill(store, 20)
    assert len(every_page(store, search=search)) == count


def test_listing_in_any_order_and_queueing_do_not_read_the_whole_table(tmp_path):
    """Work is counted in SQLite's instructions. Reading all 4,000 rows would take at least one for each."""
    steps = []

    def instructions(action, *arguments):
        steps.clear()
        action(store, *arguments)
        return sum(steps)

    with opened_store(home=tmp_path) as store:
        fill(store, 4_000)
        count = lambda connection, *_: connection.set_progress_handler(lambda: steps.append(100), 100)  # noqa: E731
        event.listen(store.database.engine, "checkout", count)
        for sort in get_args(Sort):
            cursor = experiments.page(store, ExperimentQuery(sort=sort, limit=1_000)).next
            assert instructions(experiments.page, ExperimentQuery(sort=sort)) < 4_000, sort
            assert instructions(experiments.page, ExperimentQuery(sort=sort, cursor=cursor)) < 4_000, sort
        for status in get_args(Status):
            assert instructions(experiments.page, ExperimentQuery(status=status)) < 4_000, status
        assert instructions(experiments.add, DistillExperiment()) < 4_000
        assert instructions(experiments.page, ExperimentQuery(created_by="a filter with no index")) > 4_000
