import copy
import math

import pytest
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy, one_hot

from lnt import InputError, SolverLayer, Theory
from tests.theories import ADDITION, SMALL_SUMS, small_sums


def gradients(gradient, a, b, total):
    """Of the loss for one row of SMALL_SUMS, whose digits have two bits each."""
    logits = torch.tensor([[*a, *b]], requires_grad=True)
    layer = SolverLayer(Theory(**SMALL_SUMS), gradient)
    layer.loss({"a": logits[:, :2], "b": logits[:, 2:]}, {"total": torch.tensor([total])}).backward()
    return logits.grad[0].tolist()


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@pytest.mark.parametrize("gradient", ["unsat_core", "maxsat"])
def test_a_reading_that_gives_the_label_is_reinforced(gradient):
    expected = [sigmoid(2) - 1, sigmoid(-1), sigmoid(-3), sigmoid(1) - 1]
    assert gradients(gradient, a=[2.0, -1.0], b=[-3.0, 1.0], total=2 + 1) == pytest.approx(expected)


def test_only_the_bits_of_the_core_are_pushed_the_other_way():
    # 2 + 1 is read, and the high bit of the 2 alone rules out a total of 1.
    assert gradients("unsat_core", a=[2.0, -1.0], b=[-3.0, 1.0], total=1) == pytest.approx([sigmoid(2), 0, 0, 0])


def test_maxsat_flips_the_bit_that_the_network_is_least_sure_of():
    # 1 + 1 is read, and clearing either low bit gives a total of 1.
    assert gradients("maxsat", a=[-2.0, 3.0], b=[-2.0, 0.5], total=1) == pytest.approx([0, 0, 0, sigmoid(0.5)])


def test_the_exact_loss_is_the_surprise_at_the_label():
    layer, unsure = SolverLayer(Theory(**ADDITION)), {"a": torch.zeros(2, 10), "b": torch.zeros(2, 10)}
    assert (-layer.loss(unsure, {"total": torch.tensor([0, 9])})).exp().tolist() == pytest.approx([0.01, 0.1])
    ways = [*range(1, 11), *range(9, 0, -1)]
    assert layer.probabilities(unsure)["total"][0].tolist() == pytest.approx([count / 100 for count in ways])


def test_forward_gives_the_solvers_answer_or_zeros():
    layer = SolverLayer(Theory({"a": "1..3"}, {"y": "5..6"}, ["y == a + 3"]))
    assert layer({"a": torch.eye(3)})["y"].tolist() == [[0, 0], [1, 0], [0, 1]]
    outputs, solved = layer.solve({"a": torch.eye(3)})
    assert (outputs["y"].tolist(), solved.tolist()) == ([0, 5, 6], [False, True, True])


def test_bits_are_read_as_the_likeliest_value_within_the_domain():
    layer = SolverLayer(Theory(**ADDITION), "unsat_core")
    symbols = layer.read({"a": torch.tensor([[-1.0, 1, 1, -1]]), "b": torch.tensor([[5.0, 1, -1, 1]])})
    assert (symbols["a"].item(), symbols["b"].item()) == (6, 9)


@pytest.mark.parametrize("gradient", ["exact", "unsat_core", "maxsat"])
def test_a_loss_after_forward_sends_back_the_gradient_for_its_labels(gradient):
    layer, random = SolverLayer(Theory(**SMALL_SUMS), gradient), torch.Generator().manual_seed(0)
    logits = {
        name: torch.randn(14, width, generator=random, requires_grad=True) for name, width in layer.widths.items()
    }
    labels = torch.arange(14) % 7
    through = binary_cross_entropy(layer(logits)["total"], one_hot(labels).float())
    direct = layer.loss(logits, {"total": labels}).sum()
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(logits.values())) for loss in (through, direct)))


def test_a_row_learns_nothing_where_the_loss_wants_no_value():
    layer = SolverLayer(Theory({"a": "1..3"}, {"y": "5..6"}, ["y == a + 3"]))
    unsolved = torch.tensor([[2.0, 0, 0], [2.0, 0, 0]], requires_grad=True)
    (layer({"a": unsolved})["y"] * torch.tensor([[0, 0], [0, -1]])).sum().backward()
    assert unsolved.grad.any(dim=1).tolist() == [False, True]


def test_it_trains_inside_a_network_of_ones_own():
    torch.manual_seed(0)
    rows = {name: torch.from_numpy(array) for name, array in small_sums(128).items()}
    layer = SolverLayer(Theory(**SMALL_SUMS))
    network = nn.Linear(6, layer.widths["a"])
    optimiser = torch.optim.Adam(network.parameters(), 0.1)
    for _ in range(40):
        outputs = layer({"a": network(rows["a"]), "b": network(rows["b"])})
        optimiser.zero_grad()
        (outputs["total"] - one_hot(rows["total"])).square().sum().backward()
        optimiser.step()
    assert network(rows["a"]).argmax(dim=1).tolist() == rows["a_symbols"].tolist()


@pytest.mark.parametrize("gradient", ["exact", "unsat_core", "maxsat"])
def test_a_label_that_no_inputs_give_has_an_infinite_loss_and_no_gradient(gradient):
    layer = SolverLayer(Theory({"a": "0..3"}, {"y": "0..6"}, ["y == 2 * a"]), gradient)
    logits = torch.ones(2, layer.widths["a"], requires_grad=True)
    losses = layer.loss({"a": logits}, {"y": torch.tensor([3, 2])})
    losses.sum().backward()
    assert losses.isinf().tolist() == [True, False]
    assert logits.grad.any(dim=1).tolist() == [False, True]


def test_a_network_that_holds_the_layer_can_be_copied():
    copied = copy.deepcopy(nn.Sequential(SolverLayer(Theory(**SMALL_SUMS))))
    assert copied({"a": torch.eye(4), "b": torch.eye(4)})["total"].argmax(dim=1).tolist() == [0, 2, 4, 6]


def test_auto_counts_where_it_can_and_else_asks_the_solver():
    tangled = Theory({"a": "0..9[9]"}, {"y": "0..9"}, ["distinct(a, y)"])
    assert [SolverLayer(theory).gradient for theory in (Theory(**ADDITION), tangled)] == ["exact", "unsat_core"]
    with pytest.raises(InputError, match="too large for the gradient 'exact'"):
        SolverLayer(tangled, "exact")


def test_logits_and_labels_that_do_not_fit_are_refused():
    layer, logits = SolverLayer(Theory(**ADDITION)), {"a": torch.zeros(2, 10), "b": torch.zeros(2, 10)}
    with pytest.raises(InputError, match=r"'b' must have the shape \(2, 10\), not \(3, 10\)"):
        layer(logits | {"b": torch.zeros(3, 10)})
    with pytest.raises(InputError, match="'total' holds 19, which is outside its domain"):
        layer.loss(logits, {"total": torch.tensor([3, 19])})
