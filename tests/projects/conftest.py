import polars as pl
import pytest

import lnt
from tests.support import LOAN_RULES, loans, opened_store

LOANS = loans(300).with_columns(loan_id=pl.format("L{}", pl.int_range(1_000, 1_300)))


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    with opened_store(home=tmp_path_factory.mktemp("projects")) as store:
        yield store


@pytest.fixture
def create(home):
    """Makes a project on the loans, without their label column unless another table is given."""

    def make(table=None, rules=LOAN_RULES, labeler="ann", **data):
        table = LOANS.drop("label") if table is None else table
        return lnt.Project.create({"data": {"dataset": table, **data}, "rules": rules}, home, labeler)

    return make


def answer(project, rows):
    return project.label({row.row: LOANS["label"][row.row] for row in rows})


def labels_of(project):
    return {one.row: one.label for one in project.labels()}
