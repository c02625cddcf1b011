import io
import json
import warnings
from datetime import date, timedelta

import numpy as np
import onnxruntime
import polars as pl
import pytest

import lnt
from lnt.data.categories import KnownCategories
from lnt.data.checks.input_check import InputCheck
from lnt.data.checks.statistics import TrainingStatistics
from lnt.export import onnx_inputs, to_onnx
from lnt.models.loading import model_from, read_model
from lnt.models.training_summary import TrainingSummary
from tests.support import LOAN_RULES, loans

ROW = {"income": 50_000, "debt": 30_000, "home": "own"}
NEW = loans(200, seed=1)
SHOUTED = NEW.with_columns(pl.col("home").str.to_uppercase())


@pytest.fixture(scope="module")
def result():
    data = {"dataset": loans(400, 100), "test": SHOUTED}
    return lnt.run(
        {"data": data, "rules": LOAN_RULES, "seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 5}}
    )


@pytest.fixture(scope="module")
def model(result):
    return read_model(io.BytesIO(result.model.to_bytes()))


def checked(model, *parts):
    check = model.input_check()
    for part in parts:
        model.checked_predictions(part, check)
    return check.warnings, check.broken_columns


def checked_column(training, new, type="number"):
    check = InputCheck(TrainingStatistics.of(pl.DataFrame({"x": training}), {"x": type}))
    check.read([{"x": cell, "id": 1} for cell in new], {"x": type}, [])
    return check.warnings, check.broken_columns


@pytest.mark.parametrize("rows", [NEW, NEW.to_dicts(), [ROW], [], NEW.clear(), [ROW, dict.fromkeys(ROW)]])
def test_sound_rows_and_empty_ones_get_no_warning(model, rows):
    assert checked(model, rows) == ([], [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.lit(None).alias("debt"), "'debt' is missing in 200 of 200 rows, against none of the training rows."),
        (pl.lit("#DIV/0!").alias("debt"), "'debt' is missing in 200 of 200 rows"),
        (pl.format("{}%", "debt").alias("debt"), "'debt' has a percent sign in 200 of 200 rows, but had none"),
        (pl.col("income") / 1000, "'income' is far outside its range in training, from 20,021 to 89,805, in 200 of"),
        (pl.col("home").str.slice(0, 1), "'home' has a value that training did not have in 200 of 200 rows: '"),
    ],
)
def test_a_broken_column_is_named_in_one_warning(model, change, message):
    broken = NEW.with_columns(change)
    for rows in (broken, broken.to_dicts()):
        (warning,), columns = checked(model, rows)
        assert message in warning
        assert columns == [change.meta.output_name()]


@pytest.mark.parametrize(
    ("cells", "message", "broken"),
    [
        ({"debt": "13.5%"}, "13.5% is read as 0.135.", ["debt"]),
        ({"debt": "13.5\uff05"}, "13.5% is read as 0.135.", ["debt"]),
        ({"debt": "#VALUE!"}, "'debt' is missing in this row", []),
        ({"income": 1e9}, "'income' is far outside its range", []),
        ({"home": "boat"}, "did not have in this row: 'boat'.", []),
        ({"home": "O wn"}, "in this row; read 'O wn' as 'own'.", []),
    ],
)
def test_a_single_row_is_checked_too(model, cells, message, broken):
    (warning,), columns = checked(model, [ROW | cells])
    assert message in warning
    assert columns == broken


def test_parts_are_judged_as_the_whole_is(model):
    rows = SHOUTED.with_columns(pl.when(pl.int_range(200) < 60).then("debt"))
    assert checked(model, *rows.iter_slices(7)) == checked(model, rows)
    assert checked(model, rows)[1] == ["debt"]
    assert checked(model, [ROW | {"debt": None}], NEW) == ([], [])


def test_python_callers_get_a_warning_that_points_at_their_own_line(model):
    for predict in (model.predict, model.predict_proba, model.predictions):
        with pytest.warns(lnt.InputWarning, match="'debt' is missing") as caught:
            predict([ROW | {"debt": None}])
        assert [each.filename for each in caught] == [__file__]


def test_another_case_gives_the_known_categorys_answer_in_python_in_onnx_and_in_the_test_score(model, result):
    expected = model.predict_proba(NEW)
    with pytest.warns(lnt.InputWarning, match="letter case"):
        assert np.array_equal(model.predict_proba(SHOUTED), expected)
    assert result.metrics.model_accuracy == pytest.approx((SHOUTED["label"] == pl.Series(model.predict(NEW))).mean())
    session = onnxruntime.InferenceSession(to_onnx(model))
    spaced = NEW.with_columns(pl.col("home").str.replace("n", " N"))
    for feed in ({name: SHOUTED[name].to_numpy() for name in ROW}, onnx_inputs(model, spaced)):
        np.testing.assert_allclose(session.run(["probabilities"], feed)[0], expected, atol=1e-5)


def test_a_category_is_matched_only_where_one_fits():
    known = KnownCategories(["US", "us", "New York", "Straße"])
    found = known.match(pl.Series(["US", "Us", "newyork", "NEW  YORK", "STRASSE", "Paris", None]))
    assert found == {"Us": None, "newyork": "New York", "NEW  YORK": "New York", "STRASSE": "Straße", "Paris": None}


def test_a_file_without_statistics_reads_rows_as_it_always_did(model):
    older = model_from(model.file_contents().with_fields(training={}))
    with warnings.catch_warnings(action="error"):
        unseen = older.predict_proba([ROW | {"home": "boat"}])
        assert np.array_equal(older.predict_proba([ROW | {"home": "OWN"}]), unseen)
    assert older.importances == {}


def test_a_file_without_statistics_warns_of_numbers_that_it_cannot_read(model):
    older = model_from(model.file_contents().with_fields(training={}))
    assert checked(older, NEW) == ([], [])
    rows = [ROW | {"debt": "#VALUE!", "income": "50%"}, ROW]
    (percent, missing), broken = checked(older, rows)
    assert (missing, broken) == ("Column 'debt' is missing in 1 of 2 rows, against none of the training rows.", [])
    assert percent.startswith("Column 'income' has a percent sign in 1 of 2 rows")
    answers = [each.checked_predictions(rows, each.input_check()) for each in (older, model)]
    assert answers[0] == answers[1]


def test_the_counts_of_separate_checks_add_up_to_those_of_one(model):
    older = model_from(model.file_contents().with_fields(training={}))
    parts = [SHOUTED[:2], SHOUTED, NEW.with_columns(debt=None, income=pl.col("income") * 1_000)]

    def counts(model, part):
        model.checked_predictions(part, check := model.input_check())
        return json.loads(json.dumps(check.counts()))

    for each in (model, older):
        added = InputCheck.from_counts(*(counts(each, part) for part in parts))
        assert added.warnings
        assert (added.warnings, added.broken_columns) == checked(each, *parts)
    with pytest.raises(lnt.InputError, match="another model"):
        InputCheck.from_counts(counts(model, NEW), counts(older, NEW))


def test_statistics_of_other_columns_are_refused(model):
    other = TrainingSummary(statistics=TrainingStatistics.of(NEW, {"debt": "number"}))
    for summary in (other, TrainingSummary(average_features=[0])):
        with pytest.raises(lnt.InputError, match="does not fit its columns"):
            model_from(model.file_contents().with_fields(training=summary))


def test_percentages_are_right_where_training_held_shares():
    shares = np.linspace(0.05, 0.95, 100)[::-1]
    assert checked_column(shares, ["13.5%", "60%", "3%"]) == ([], [])
    assert checked_column(shares, ["0.4%"] * 10)[1] == ["x"]


def test_what_was_common_in_training_needs_no_warning():
    assert checked_column([None, 1.0, 2.0, None] * 50, [None]) == ([], [])
    assert checked_column([f"shop {n}" for n in range(200)], [f"stall {n}" for n in range(50)], "category") == ([], [])
    assert checked_column([None] * 900 + [2.0, 1.0] * 50, [None] * 200)[1] == ["x"]


def test_a_shift_inside_the_range_is_a_warning_and_no_refusal():
    training = np.random.default_rng(0).uniform(-1, 100, 1000)
    (small,), broken = checked_column(training, (training[:200] / 100).tolist())
    assert ("is below" in small, broken) == (True, [])
    assert checked_column(training, [0] * 200) == (
        ["Column 'x' is 0 in 200 of 200 rows, against none of the training rows."],
        [],
    )


def test_later_dates_are_expected_and_never_refused():
    year = pl.datetime_range(date(2024, 1, 1), date(2024, 12, 31), timedelta(days=1), eager=True).reverse()
    assert checked_column(year, ["2025-03-01"] * 50, "date") == ([], [])
    (warning,), broken = checked_column(year, ["2031-03-01"] * 50, "date")
    assert ("from 2024-01-01 to 2024-12-31" in warning, broken) == (True, [])


def test_a_long_table_whose_rows_alternate_is_described_by_both_kinds_of_row():
    column = pl.Series("reading", [1.0, None] * 40_000)
    cells, among = TrainingStatistics.of(column.to_frame(), {"reading": "number"}).columns["reading"].shares["missing"]
    assert cells / among == pytest.approx(0.5, abs=0.01)
