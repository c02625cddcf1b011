import numpy as np
import pytest

from lnt.data.splits import Observations, Split
from lnt.experiment.trials import evaluation_rows, plan_trials
from lnt.methods.interface import FoldPolicy

SEEDS = [7, 0, 1]


def observations(labeled=100, validation=0, test=0):
    rows = np.arange(labeled + 20 + validation + test)
    split = Split(*np.split(rows, np.cumsum([labeled, 20, validation])))
    return Observations(labels=rows % 2, groups=rows // 2, splits=dict.fromkeys(SEEDS, split))


@pytest.mark.parametrize(
    ("policy", "test", "expected"),
    [
        (FoldPolicy(), 0, {7: [0, 1, 2, 3, 4], 0: [0, 1, 2, 3, 4], 1: [0, 1, 2, 3, 4]}),
        (FoldPolicy(enough_rows=40), 0, {7: [0, 1], 0: [2, 3], 1: [4, 0]}),
        (FoldPolicy("shared"), 0, {7: [0, 1], 0: [2, 3], 1: [4, 0]}),
        (FoldPolicy("one"), 0, {7: [2], 0: [0], 1: [1]}),
        (FoldPolicy(), 10, {7: [], 0: [], 1: []}),
        (FoldPolicy(for_validation="one"), 10, {7: [2], 0: [0], 1: [1]}),
        (FoldPolicy(for_validation="shared", most_for_validation=2), 10, {7: [0], 0: [1], 1: []}),
    ],
)
def test_the_policy_says_which_seed_runs_which_folds(policy, test, expected):
    trials = plan_trials(observations(test=test), policy)
    assert {
        seed: [one.fold for one in trials if one.seed == seed and one.fold is not None] for seed in SEEDS
    } == expected


@pytest.mark.parametrize("test", [0, 10])
@pytest.mark.parametrize("validation", [0, 10])
@pytest.mark.parametrize("policy", [FoldPolicy(), FoldPolicy("shared", "shared"), FoldPolicy("one", stratified=False)])
def test_every_seed_has_one_final_model_and_is_judged_on_groups_that_it_never_saw(policy, validation, test):
    data = observations(validation=validation, test=test)
    trials = plan_trials(data, policy)
    assert [trial.seed for trial in trials if trial.is_final] == SEEDS
    assert {trial.seed for trial in trials if trial.is_evaluated} == set(SEEDS)
    for trial in trials:
        seen = np.concatenate([trial.labeled, trial.validation, trial.unlabeled])
        assert not np.isin(data.first_split.test, [*seen, *trial.held_out, *trial.validated_on]).any()
        assert not np.isin(trial.validated_on, trial.labeled).any()
        if trial.is_evaluated:
            judged = evaluation_rows(data, trial)
            assert len(judged) == (test or 20)
            assert not np.isin(data.groups[judged], data.groups[seen]).any()


def test_folds_stop_once_fifty_thousand_rows_are_held_out():
    trials = plan_trials(observations(labeled=125_000), FoldPolicy())
    assert [trial.fold for trial in trials if trial.seed == 0] == [None, 0, 1]
