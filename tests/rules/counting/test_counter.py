import math
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from lnt import Theory
from lnt.rules.counting import factors
from lnt.rules.counting.counter import Counter
from lnt.rules.counting.elimination import plan
from lnt.rules.counting.factors import TooLargeError
from lnt.rules.parsing import parse
from lnt.rules.theories.grounding import Grounder
from lnt.rules.theories.variables import Variable
from tests.theories import ADDITION, INPUTS, OUTPUTS, assignments, examples, long_addition, random_theories


def plan_for(theory):
    return plan(theory.constraints, theory.inputs, theory.outputs, theory.hidden)


@examples
@given(random_theories(), st.integers(0, 1_000))
def test_counts_and_gradients_equal_brute_force(known, seed):
    labels, random = assignments(OUTPUTS), torch.Generator().manual_seed(seed)
    logits = [
        torch.randn(len(labels), *shape, generator=random, dtype=torch.float64, requires_grad=True)
        for shape in [(3,), (2, 2), (5,)]
    ]
    whole = plan_for(known.theory)
    with mock.patch.multiple(factors, _LARGEST_UNCUT_TABLE=0, _PIECE_ENTRIES=4):
        in_pieces = plan_for(known.theory)
    observed = np.array([list(label.values()) for label in labels])

    a, p, b = weights = [own.log_softmax(dim=-1) for own in logits]
    expected = []
    for row, label in enumerate(labels):
        chosen = [[model[cell] - values[0] for cell, values in INPUTS.items()] for model in known.agreeing(label)]
        i, j, k, m = torch.tensor(chosen, dtype=torch.int64).view(-1, 4).T
        expected.append((a[row, i] + p[row, 0, j] + p[row, 1, k] + b[row, m]).exp().sum())
    gradients = torch.autograd.grad(sum(expected), [*logits, *weights])

    for counter in map(Counter, (whole, in_pieces)):
        counted = (-counter.negative_log_probability(logits, observed)).exp()
        torch.testing.assert_close(counted, torch.stack(expected))
        torch.testing.assert_close(torch.autograd.grad(counted.sum(), logits), gradients[:3])
        # The models that have a value weigh as much as the count's gradient for the logarithm of its weight.
        for marginals, with_value in zip(counter.marginals(logits, observed), gradients[3:], strict=True):
            torch.testing.assert_close(marginals, (with_value / with_value.sum(dim=-1, keepdim=True)).nan_to_num())


def test_marginals_of_many_booleans_under_a_budget_match_the_binomial():
    selected = Variable.declared("selected", "bool[100]")
    budget = Grounder([selected]).ground(parse("count(selected) <= 6"))
    counter, weights = Counter(plan([budget], [selected])), torch.tensor([0.9, 0.1]).log().expand(1, 100, 2)
    assert math.exp(-counter.negative_log_probability([weights])) == pytest.approx(binom.cdf(6, 100, 0.1), rel=1e-4)
    with torch.inference_mode():
        (marginals,) = counter.marginals([weights])
    assert marginals[0, :, 1].tolist() == pytest.approx(
        [0.1 * binom.cdf(5, 99, 0.1) / binom.cdf(6, 100, 0.1)] * 100, 1e-4
    )


def test_marginals_can_be_differentiated():
    flags = Variable.declared("f", "bool[3]")
    counter = Counter(plan([Grounder([flags]).ground(parse("f[0] -> f[1] and not f[2]"))], [flags]))
    weights = torch.linspace(-1, 1, 12, dtype=torch.float64).view(2, 3, 2).requires_grad_()
    assert torch.autograd.gradcheck(lambda own: counter.marginals([own])[0], weights)


def test_a_row_with_no_count_sends_no_gradient_through_its_marginals():
    counter = Counter(plan_for(Theory(**long_addition(3))))
    logits = [torch.zeros(1, 3, 10, dtype=torch.float64, requires_grad=True) for _ in "ab"]
    marginals = counter.marginals(logits, np.array([[9, 9, 9, 1]]))
    assert not any(own.any() for own in [*marginals, *torch.autograd.grad(marginals[0].sum(), logits)])


def test_a_logit_that_is_not_a_number_does_not_pass_for_an_impossible_label():
    logits = [torch.full((1, 10), math.nan), torch.zeros(1, 10)]
    assert Counter(plan_for(Theory(**ADDITION))).negative_log_probability(logits, np.array([[3]])).isnan()


def test_a_tiny_count_does_not_underflow():
    sure_of_zero = torch.tensor([[0.0] + [-300.0] * 9])
    surprise = Counter(plan_for(Theory(**ADDITION))).negative_log_probability(
        [sure_of_zero, sure_of_zero], np.array([[18]])
    )
    assert surprise.item() == pytest.approx(600)


def test_a_tolerance_gives_credit_for_a_near_miss():
    three = torch.where(torch.arange(10) == 3, 0.0, -1e4)[None]
    counter = Counter(plan_for(Theory(**ADDITION)))
    assert counter.negative_log_probability([three, three], np.array([[9]]), tolerance=2).item() == pytest.approx(9 / 8)


def test_the_work_grows_linearly_with_the_digits():
    ten, twenty, thirty = (plan_for(Theory(**long_addition(digits))).entries for digits in (10, 20, 30))
    assert thirty - twenty == twenty - ten > 0


def test_a_theory_past_the_stated_size_is_refused():
    with pytest.raises(TooLargeError, match="1,000,000 entries"):
        plan_for(Theory({"a": "0..9[9]"}, {"y": "bool"}, ["distinct(a)"]))
