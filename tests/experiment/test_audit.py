import io

import polars as pl
import pytest

import lnt
from lnt.errors import ConflictError, InputError
from lnt.experiment.predictions_file import from_parquet, to_parquet
from tests.support import LOAN_RULES, QUICK, loans

TRUTH = loans(600)["label"]
SWAPPED = {"default": "repaid", "repaid": "default"}
BRIEF = {"seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 15}}


def run(table, rules=LOAN_RULES, **data):
    return lnt.run({"data": {"dataset": table, **data}, "rules": rules, **BRIEF})


@pytest.fixture(scope="module")
def good():
    return run(loans(600), labeled=12)


@pytest.fixture(scope="module")
def bad():
    """It has more labels, all wrong, the classes in another order, and more rows."""
    table = pl.concat([loans(600, 20), loans(30, 0, seed=1)])
    return run(table.with_columns(pl.col("label").replace(SWAPPED)), [], classes=["repaid", "default"])


def true_labels(rows):
    return {row.row: TRUTH[row.row] for row in rows}


def test_an_inconclusive_verdict_offers_an_audit(good):
    verdict = good.metrics.verdict
    assert verdict.outcome == "inconclusive"
    assert f"An audit of about {verdict.audit_rows} rows" in verdict.summary


def test_an_audit_tells_which_of_two_runs_is_better_by_how_much(good, bad):
    rows = loans(600)[20:]
    scores = [(pl.Series(each.model.predict(rows.drop("label"))) == rows["label"]).mean() for each in (good, bad)]
    for first, second, outcome, sign in ((good, bad, "helped", 1), (bad, good, "hurt", -1)):
        audit = first.audit(30, second, metric="accuracy", seed=0)
        verdict = audit.label(true_labels(audit.rows))
        assert min(row.row for row in audit.rows) >= 20
        assert (verdict.outcome, verdict.measure) == (outcome, "accuracy")
        assert verdict.low < sign * (scores[0] - scores[1]) < verdict.high


def test_rows_show_neither_an_answer_nor_a_hidden_label(good, bad):
    rows = good.audit(30, bad).rows
    assert [row.row for row in rows] == sorted({row.row for row in rows})
    assert len({row.reason for row in rows}) == 1
    assert all(row.cells.keys() == {"income", "debt", "home"} for row in rows)
    assert [row.cells["debt"] for row in rows] == [loans(600)["debt"][row.row] for row in rows]


def test_the_interval_stands_still_until_a_round_is_finished(good, bad):
    audit = good.audit(20, bad, seed=0)
    *most, last = audit.rows
    waiting = audit.label(true_labels(most))
    assert (waiting.outcome, waiting.gain, waiting.low, waiting.high) == ("inconclusive", 0, -1, 1)
    assert audit.remaining == [last]
    assert "1 skipped row" in audit.label(skip=[last.row]).summary
    first = audit.label(true_labels([last]))
    added = audit.extend(60)
    assert len({row.row for row in audit.rows}) == 80
    assert audit.label(true_labels(added[1:])).low == first.low
    second = audit.label(true_labels(added))
    assert second.high - second.low < first.high - first.low
    assert audit.label({last.row: None}).low == -1


def test_the_keyboard_labels_skips_undoes_and_resumes(good, monkeypatch):
    audit = good.audit(4)
    monkeypatch.setattr("sys.stdin", io.StringIO("1\nu\n2\nnonsense\ns\nq\nDEFAULT\n1\n"))
    assert "remaining 2 rows" in audit.ask().summary
    assert "1 skipped row" in audit.ask().summary
    assert [row.label for row in audit.rows] == ["repaid", None, "default", "default"]


def test_an_audit_follows_the_decision_and_ends_with_the_rows_that_matter(good):
    flags_all = good.with_decision({"positive_class": "default", "threshold": 0})
    audit = good.audit(1_000, flags_all, metric="accuracy")
    assert set(good.model.predict(loans(600)[[row.row for row in audit.rows]])) == {"repaid"}
    assert audit.label(true_labels(audit.rows)).outcome == "helped"
    with pytest.raises(ConflictError, match="already has every row"):
        audit.extend()


def test_models_that_always_agree_need_no_labels(good):
    audit = good.audit(against=good)
    assert audit.rows == []
    assert "agree on all 588 unlabeled rows" in audit.verdict.summary


def test_stored_predictions_keep_the_unlabeled_rows_apart_from_the_evaluated(good):
    stored = from_parquet(to_parquet(good.held_out))
    assert len(stored.evaluated[0].rows) == 12
    assert (stored.unlabeled.model.log_probs == good.held_out.unlabeled.model.log_probs).all()


def test_what_cannot_be_audited_is_refused_with_the_reason(good):
    renamed = loans(600, 12).with_columns(pl.col("label").replace("repaid", "paid"))
    for audit, reason in [
        (lambda: lnt.run(QUICK).audit(), "toy task"),
        (lambda: run(loans(20)).audit(), "every row of the training table has a label"),
        (lambda: good.audit(against=run(loans(600, 12, seed=1))), "different tables"),
        (lambda: good.audit(against=run(renamed, [])), "different classes"),
        (lambda: good.audit(0), "count"),
        (lambda: good.audit(metric="span_f1"), "metric"),
    ]:
        with pytest.raises(InputError, match=reason):
            audit()
