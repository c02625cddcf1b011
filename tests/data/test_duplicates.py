import numpy as np
import polars as pl
import pytest

import lnt
from lnt.data.experiment_data import load_data
from lnt.data.schema import resolve_schema
from lnt.experiment.trials import plan_trials
from lnt.methods.interface import FoldPolicy
from lnt.running import load_experiment
from tests.data.loading import table_data


def rows(count, seed, levels=None):
    """Labels that nothing predicts, so that only a copy can be got right."""
    random = np.random.default_rng(seed)
    values = random.integers(levels, size=(count, 3)) if levels else random.normal(size=(count, 30))
    return pl.DataFrame(values, orient="row").with_columns(label=random.integers(2, size=count))


def run(training, test):
    given = {"teacher": "fixed", "epochs": 30}
    # Near copies, so that the epoch that is kept is one that has learnt the training rows by heart.
    data = {"dataset": training, "validation": training.with_columns(pl.first() + 0.01), "test": test}
    return lnt.run({"data": data, "seeds": [0], "hyperparameters": given})


def test_figures_are_also_given_without_the_test_rows_that_were_trained_on():
    training, fresh = rows(40, 0), rows(60, 1)
    result, clean = run(training, test := pl.concat([training, fresh])), run(training, fresh).metrics
    metrics = result.metrics
    assert metrics.model_accuracy == np.mean(np.array(result.model.predict(test), int) == test["label"].to_numpy())
    assert metrics.without_repeats.model_accuracy == clean.model_accuracy < metrics.model_accuracy - 0.1
    assert (metrics.verdict.high, clean.without_repeats) == (clean.verdict.high, None)
    assert metrics.warnings[0].startswith("40 of 100 test rows are copies")
    assert metrics.warnings[0] in metrics.verdict.summary


def test_a_test_table_of_copies_alone_gives_no_verdict():
    verdict = run(rows(40, 0), rows(40, 0).head(20)).metrics.verdict
    assert (verdict.outcome, verdict.low, verdict.high) == ("inconclusive", -1, 1)


def test_validation_rows_that_were_trained_on_are_left_out():
    data = {"dataset": rows(40, 0), "validation": pl.concat([rows(40, 0), rows(10, 1)])}
    spec, tables = load_experiment({"data": data})
    task = load_data(spec.data, resolve_schema(spec.data, {id: own.profile for id, own in tables.items()}), tables, [0])
    assert task.splits[0].validation.tolist() == list(range(80, 90))
    assert task.warnings[0].startswith("40 validation rows are copies")


@pytest.mark.parametrize("levels", [2, 5, 12])
def test_rows_that_are_equal_by_chance_are_no_copies(levels):
    task = table_data(rows(200, 0, levels), rows(200, 1, levels))
    assert (task.repeated, len(set(task.groups))) == (None, 400)


def test_rows_that_are_equal_because_their_columns_are_related_are_no_copies():
    random = np.random.default_rng(0)
    values = np.where(
        random.random((2_000, 8)) < 0.05, random.integers(6, size=(2_000, 8)), random.integers(6, size=(2_000, 1))
    )
    table = pl.DataFrame(values, orient="row").with_columns(label=random.integers(2, size=2_000))
    task = table_data(table[:1_000], table[1_000:])
    assert (task.repeated, len(set(task.groups))) == (None, 2_000)


def test_a_copy_is_known_in_other_letter_case_and_with_fewer_digits():
    training = rows(40, 0).with_columns(text=pl.format("The story of row {}", pl.int_range(40)))
    exported = training.with_columns(pl.col(pl.Float64).cast(pl.Float32), pl.col("text").str.to_lowercase())
    assert table_data(training, exported).repeated.all()


def test_rows_that_were_multiplied_before_the_split_are_copies():
    original = rows(100, 0)
    unlabeled = pl.concat([original] * 2).with_columns(label=pl.lit(None, pl.Int64))
    assert table_data(pl.concat([original[:60], unlabeled]), original).repeated.tolist() == [True] * 60 + [False] * 40


def test_copies_stand_out_even_among_categories():
    training = rows(100, 0, levels=20)
    assert table_data(training, pl.concat([training.head(30), rows(70, 1, levels=20)])).repeated[:30].all()


def test_a_test_row_in_the_group_of_a_labeled_row_counts_as_a_repeat():
    training, test = rows(8, 0).with_columns(who=pl.Series(list("aabbccdd"))), rows(2, 1)
    assert table_data(training, test.with_columns(who=pl.Series(["z", "b"])), group="who").repeated.tolist() == [0, 1]


@pytest.mark.parametrize("grouped", [False, True])
def test_copies_of_a_labeled_row_never_straddle_folds(grouped):
    texts = pl.DataFrame({"text": [f"the story of row {n}" for n in range(60)], "label": np.arange(60) % 2})
    # Each group holds a copy of a text from each of two others, so the ties run in chains.
    who = pl.Series([f"g{n // 2}" for n in range(60)] + [f"h{n // 6}-{(n + 1) % 6 // 2}" for n in range(60)])
    table = pl.concat([texts, texts]).with_columns(who=who)
    data = table_data(table, **({"group": "who"} if grouped else {"ignore": ["who"]}))
    trials = [trial for trial in plan_trials(data, FoldPolicy()) if not trial.is_final]
    assert len(trials) == 5
    for trial in trials:
        for column in ["text", "who"][: 1 + grouped]:
            assert not set(table[column][trial.labeled]) & set(table[column][trial.held_out])
