from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import lnt
from lnt.data.experiment_data import load_data
from lnt.data.schema import resolve_schema
from lnt.data.splits import held_out_folds
from lnt.data.time_order import excess_agreement
from lnt.experiment.trials import plan_trials
from lnt.methods.interface import FoldPolicy
from lnt.running import load_experiment


def drifting(rows=240, start=0, seed=0, run=12):
    """The features are random walks and the label changes at random every few days, so neither tells the other."""
    random = np.random.default_rng(seed)
    walks = random.normal(size=(rows, 8)).cumsum(axis=0)
    return pl.DataFrame(walks, schema=list("abcdefgh")).with_columns(
        day=pl.Series([date(2020, 1, 1) + timedelta(start + row) for row in range(rows)]),
        label=pl.Series(random.choice(["up", "down"], rows // run + 1).repeat(run)[:rows]),
    )


def loaded(frame, **options):
    spec, tables = load_experiment({"data": {"dataset": frame, **options}})
    schema = resolve_schema(spec.data, {name: table.profile for name, table in tables.items()})
    return load_data(spec.data, schema, tables, [0])


def outer_folds(data):
    return [trial for trial in plan_trials(data, FoldPolicy()) if trial.fold is not None]


def run(frame, kind="distill", **data):
    quick = {"epochs": 15, "hidden_dim": 32} if kind == "distill" else {"epochs": 2}
    return lnt.run({"kind": kind, "data": {"dataset": frame, **data}, "seeds": [0], "hyperparameters": quick})


def test_drifting_noise_scores_near_chance_unless_random_folds_are_asked_for():
    by_default, shuffled = run(drifting()).metrics, run(drifting(), time=False).metrics
    # One table has only a few dozen independent labels, so chance alone can score 70% on it.
    others = [run(drifting(seed=seed)).metrics.model_accuracy for seed in (1, 2)]
    assert np.mean([by_default.model_accuracy, *others]) < 0.65 < 0.8 < shuffled.model_accuracy
    assert (by_default.time, shuffled.time) == ("day", None)
    assert any("close in 'day'" in warning for warning in by_default.warnings)


@pytest.mark.parametrize("kind", ["feature_selection", "logic_layer"])
def test_other_kinds_are_judged_on_the_later_rows(kind):
    assert sorted(run(drifting(60), kind, time="day").predictions[0].rows) == list(range(20, 60))


def test_no_fold_learns_from_a_row_of_its_own_time_or_later_or_of_no_time():
    random = np.random.default_rng(0)
    week = random.integers(12, size=240).astype(float)
    week[:20] = np.nan
    frame = drifting().with_columns(
        week=pl.Series(week, nan_to_null=True), label=pl.when(pl.Series(random.random(240) < 0.5)).then("label")
    )
    data = loaded(frame, time="week", ignore=["week"])
    trials = outer_folds(data)
    for trial in trials:
        assert np.array_equal(
            np.sort([*trial.labeled, *trial.unlabeled]), np.flatnonzero(week < week[trial.held_out].min())
        )
        for inner in held_out_folds(data, trial.labeled, 3, random):
            assert week[inner.training(trial.labeled)].max() < week[inner.held_out].min()
    judged = np.concatenate([trial.held_out for trial in trials])
    assert sorted(judged) == np.flatnonzero((week >= week[judged].min()) & (data.labels >= 0)).tolist()
    assert any("'week' is empty in" in warning for warning in data.warnings)


def test_groups_that_span_all_times_still_leave_earlier_rows_to_train_on():
    data = loaded(drifting().with_columns(shop=pl.int_range(240) % 8), time="day", group="shop")
    trials = outer_folds(data)
    assert len(trials) == 5
    for trial in trials:
        assert trial.labeled.max() < trial.held_out.min() <= 2 * len(trial.labeled) + 8
        assert not set(trial.labeled % 8) & set(trial.held_out % 8)


@pytest.mark.parametrize("kind", ["distill", "feature_selection", "logic_layer"])
def test_a_few_labels_with_one_class_in_the_early_blocks_run_and_say_so(kind):
    frame = drifting(30).with_columns(label=pl.Series(["up"] * 5 + ["down"] * 3 + [None] * 22))
    assert any("Class 'down' has no label before" in text for text in run(frame, kind, time="day").metrics.warnings)


def test_a_test_table_that_is_not_later_is_named_and_gives_no_verdict_for_a_given_time():
    frame, overlapping = drifting(120), drifting(60, start=100, seed=1)
    assert any("19 of 60 test rows are not later" in text for text in loaded(frame, test=overlapping).warnings)
    metrics = run(frame, test=overlapping, time="day").metrics
    assert "19 of 60 test rows are not later" in " ".join(metrics.warnings)
    assert metrics.without_repeats is not None
    assert loaded(frame, test=drifting(60, start=120, seed=1), time="day").repeated is None


@pytest.mark.parametrize(("run", "length"), [(1, 10), (50, 33)])
def test_neighbours_in_time_count_as_one_observation(run, length):
    data = loaded(drifting().sample(fraction=1, shuffle=True, seed=0), test=drifting(200, start=240, seed=1, run=run))
    assert data.units[data.first_split.test].tolist() == np.arange(240, 440, length).repeat(length)[:200].tolist()


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.95, 0.05], [0.1] * 10])
def test_labels_in_a_random_order_are_hardly_ever_taken_for_a_trend(shares):
    random = np.random.default_rng(0)
    assert sum(excess_agreement(random.choice(len(shares), 80, p=shares)) > 0 for _ in range(1_000)) <= 4


def test_no_time_is_detected_in_ties_groups_or_dates_of_birth():
    frame = drifting(run=1).with_columns(pl.col("day").dt.truncate("1mo")).sort("day", "label")
    assert loaded(frame).time_column is None
    assert loaded(drifting().with_columns(case=pl.int_range(240) // 12), group="case").time_column is None
    assert loaded(drifting().rename({"day": "birth_date"})).time_column is None


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("dya", "data.time: no column 'dya'"),
        ("label", "is the label column"),
        ("colour", "has no order"),
        ("year", "fewer than two values"),
        ("late", "too few labeled rows"),
        (True, "data.time"),
    ],
)
def test_a_column_that_cannot_order_the_rows_is_refused(time, message):
    late = pl.int_range(240) >= 200
    frame = drifting().with_columns(
        colour=pl.lit("red"), year=2020, late=late.cast(pl.Float64) + 0.5, label=pl.when(~late).then("label")
    )
    with pytest.raises(lnt.InputError, match=message):
        loaded(frame, time=time)
