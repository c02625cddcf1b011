import math
from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from lnt import InputError
from lnt.nn import Constrained, Neurons, Predicate, Violations

ROWS = torch.tensor([[1.0, 0.0], [-1.0, 2.0], [3.0, 1.0]])
BIG = {"big": Predicate(lambda rows: rows[:, 0] > 0)}
LABEL = {"label": Neurons("out", classes=["no", "yes"])}


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(OrderedDict(hidden=nn.Linear(2, 4), relu=nn.ReLU(), out=nn.Linear(4, 2)))


def rules(formula, rho=2):
    return [{"name": "mine", "formula": formula, "rho": rho}]


def classifier(network, rho=2):
    return Constrained(network, rules("big -> label == 'yes'", rho), LABEL, predicates=BIG)


class Calling(nn.Module):
    def __init__(self, function, **modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleDict(modules)

    def forward(self, *inputs):
        return self.function(*inputs, **self.parts)


def test_a_rule_moves_the_logits_and_leaves_the_network_as_it_was(network):
    before = network(ROWS)
    assert_close(classifier(network)(ROWS) - before, torch.tensor([[0.0, 2], [0, 0], [0, 2]]))
    assert torch.equal(network(ROWS), before)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in network.modules())


def test_with_rho_0_outputs_and_gradients_are_those_of_the_plain_network(network):
    neurons = {"hidden": Neurons("relu", units={"spots": 2}), **LABEL}
    model = Constrained(network, rules("big -> spots and (spots -> label == 'no')", 0), neurons, predicates=BIG)
    ours, plain = (module(ROWS) for module in (model, network))
    assert torch.equal(ours, plain)
    assert_close(*(torch.autograd.grad(each.square().sum(), list(network.parameters())) for each in (ours, plain)))


def test_a_hidden_neuron_is_pushed_before_its_activation_and_read_after_the_push(network):
    neurons = {"hidden": Neurons("relu", units={"spots": 2}), **LABEL}
    knowledge = [{"formula": "big -> spots", "rho": 3}, {"formula": "spots -> label != 'no'", "rho": 1, "weight": 2}]
    hidden = network.hidden(ROWS) + torch.outer(torch.tensor([3.0, 0, 3]), torch.eye(4)[2])
    expected = network.out(hidden.relu()) - 2 * torch.outer(hidden[:, 2].sigmoid(), torch.eye(2)[0])
    assert_close(Constrained(network, knowledge, neurons, predicates=BIG)(ROWS), expected)


@pytest.mark.parametrize("ending", [nn.Softmax(dim=1), nn.LogSoftmax(dim=-1)])
def test_a_network_that_ends_in_a_softmax_is_pushed_before_it(network, ending):
    ended = nn.Sequential(network, ending)
    model = Constrained(ended, rules("big -> label == 1"), {"label": Neurons(classes=[0, 1])}, predicates=BIG)
    assert_close(model(ROWS), ending(classifier(network)(ROWS)))


@pytest.mark.parametrize(
    ("pack", "item"), [(lambda x: (0, x), 1), (lambda x: {"y": x}, "y"), (namedtuple("Output", "y"), 0)]
)
def test_logits_are_found_in_tuples_and_mappings(pack, item):
    model = Constrained(Calling(pack), rules("not y"), {"y": Neurons(item=item)})
    output = model(torch.zeros(1, 1))
    assert (type(output), output[item].tolist()) == (type(pack(0)), [[-2]])


def test_one_call_of_a_shared_module_and_a_tensor_with_rows_last_can_be_named():
    twice = Calling(lambda x, same: (same(x), same(x)), same=nn.Identity())
    neurons = {"y": Neurons("parts.same", axes="step", call=1, order=(1, 0))}
    first, second = Constrained(twice, rules("y[0]"), neurons)(torch.zeros(2, 3))
    assert (first.any(), second.tolist()) == (False, [[2, 2, 2], [0, 0, 0]])


@pytest.mark.parametrize(
    "softmax", [torch.softmax, torch.Tensor.softmax, lambda x, dim: functional.softmax(x, dim=dim)]
)
def test_a_softmax_that_is_called_as_a_function_is_reached_by_its_number(softmax):
    both_ways = Calling(lambda scores: (softmax(scores, 2), softmax(scores, 1)))
    neurons = {"back": Neurons(softmax=1, axes=("a", "b"), over="a")}
    forth, back = Constrained(both_ways, rules("forall j: back[0, j]", math.log(3)), neurons)(torch.zeros(1, 2, 2))
    assert_close(forth, torch.full((1, 2, 2), 0.5))
    assert_close(back, torch.tensor([[[0.75, 0.75], [0.25, 0.25]]]))


LOOK_BACK = rules("forall h, i, j: j == i - 1 -> look[h, i, j]")
BIAS = 2 * torch.ones(2).diag(-1)


def looking(module):
    return {"look": Neurons(module, softmax=0, axes=("head", "token", "token"))}


@pytest.mark.parametrize("need_weights", [True, False])
def test_in_multihead_attention_a_rule_equals_an_additive_mask(need_weights):
    attention, x = nn.MultiheadAttention(4, 2).eval(), torch.randn(3, 5, 4)
    found, _ = Constrained(attention, LOOK_BACK, looking(""))(x, x, x, need_weights=need_weights)
    assert_close(found, attention(x, x, x, attn_mask=BIAS)[0])


def test_a_stock_transformer_is_constrained_even_where_it_would_take_its_fast_path():
    layer = nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True)
    encoder, x, padding = (
        nn.TransformerEncoder(layer, 1),
        torch.randn(2, 3, 4),
        torch.tensor([[0, 0, 0], [0, 0, 1]]) > 0,
    )
    expected = encoder(x, BIAS, torch.where(padding, -math.inf, 0))
    with torch.no_grad():
        model = Constrained(encoder, LOOK_BACK, looking("layers.0.self_attn")).eval()
        assert_close(model(x, src_key_padding_mask=padding), expected)


def test_a_hidden_neuron_of_a_stock_transformer_is_reached_in_evaluation_as_in_training():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True), 1)
    neurons = {"hidden": Neurons("layers.0.linear1", axes="token", units={"y": 1})}
    model, x = Constrained(encoder, rules("forall t: y[t]"), neurons), torch.randn(1, 3, 4)
    padding = torch.tensor([[False, False, True]])
    expected = model(x, src_key_padding_mask=padding)
    with torch.no_grad():
        assert_close(model.eval()(x, src_key_padding_mask=padding), expected)


def test_in_half_precision_the_rules_still_count_exactly():
    model = Constrained(nn.Identity(), rules("forall t: y[t]", 0), {"y": Neurons(axes="token")}).bfloat16()
    assert model.violations(-torch.ones(1, 301).bfloat16())["mine"].broken == 301


def test_fused_attention_keeps_its_own_options():
    query, key = torch.randn(2, 4, 3, 5), torch.randn(2, 2, 3, 5)
    options, future = {"scale": 0.3, "enable_gqa": True}, torch.full((3, 3), -math.inf).triu(1)
    fused = Calling(lambda q, k: functional.scaled_dot_product_attention(q, k, k, is_causal=True, **options))
    expected = functional.scaled_dot_product_attention(query, key, key, BIAS + future, **options)
    assert_close(Constrained(fused, LOOK_BACK, looking(""))(query, key), expected)


def test_a_predicate_may_be_passed_in_and_padding_is_left_alone():
    model = Constrained(
        nn.Identity(),
        rules("forall t: not noun[t] -> y[t+1]"),
        {"y": Neurons(axes="token")},
        predicates={"noun": Predicate(axes="token")},
        masks={"token": lambda x: x >= 0},
    )
    assert model(torch.tensor([[0.0, 0, 0, -1]]), noun=torch.tensor([[0, 1, 0, 0]])).tolist() == [[0, 2, 0, -1]]


def test_violations_count_the_decisions_that_go_against_a_rule():
    model = Constrained(nn.Identity(), rules("big -> label == 1"), {"label": Neurons(classes=[0, 1])}, predicates=BIG)
    rows = torch.tensor([[1.0, 0], [-1, -2], [5, 1]])
    assert model.violations(rows) == {"mine": Violations(instances=3, fired=2, broken=1)}
    assert_close(model.activations(rows)["label"], model(rows).softmax(1))
    model.set_rho({"mine": 0})
    assert (model.violations(rows)["mine"].rate, model.violations(-rows.abs())["mine"].rate) == (1, None)


def test_a_learned_rho_grows_for_a_right_rule_and_shrinks_for_a_wrong_one(network):
    knowledge = [{"name": name, "formula": f"big -> label == '{name}'", "rho": "learned"} for name in ("yes", "no")]
    model = Constrained(network, knowledge, LABEL, predicates=BIG)
    functional.cross_entropy(model(ROWS), torch.tensor([1, 0, 1])).backward()
    for parameter in model.parameters():
        parameter.data -= parameter.grad
    assert model.rho["no"] < 1 < model.rho["yes"]


def test_only_an_automatic_rho_is_chosen_and_each_trial_has_its_own_copy(network):
    knowledge = [{"formula": f"big -> label == '{name}'"} for name in ("yes", "no")] + rules("label == 'no'", 0.5)
    model, before = Constrained(network, knowledge, LABEL, predicates=BIG), network(ROWS)

    def score(trial):
        nn.init.zeros_(trial.network.out.weight)
        return -functional.cross_entropy(trial(ROWS), torch.tensor([1, 0, 1])).item()

    model.choose_rho(score, [0, 2, 4])
    assert model.rho == {"rule_1": 4, "rule_2": 0, "mine": 0.5}
    assert torch.equal(network(ROWS), before)


def test_it_saves_copies_and_moves_like_any_module(network):
    model, other = classifier(network, "learned"), classifier(deepcopy(network), "learned")
    model.set_rho({"mine": 5})
    nn.init.ones_(network.out.weight)
    other.load_state_dict(model.state_dict())
    assert torch.equal(other(ROWS), model(ROWS))
    assert_close(deepcopy(model).double()(ROWS.double()).float(), model(ROWS))
    assert deepcopy(model).to("meta")(ROWS.to("meta")).shape == (3, 2)
    assert not model.eval().network.training


def test_another_threads_pass_through_the_network_meets_no_rule():
    def pausing(x, inner):
        return inner(x) if x.any() else (ThreadPoolExecutor().submit(network, x + 1).result(), inner(x))

    network = Calling(pausing, inner=nn.Identity())
    theirs, ours = Constrained(network, rules("y"), {"y": Neurons("parts.inner")})(torch.zeros(1))
    assert (theirs.item(), ours.item()) == (1, 2)


@pytest.mark.parametrize(
    ("formula", "neurons", "message"),
    [
        ("bog -> label == 'yes'", LABEL, "rule 'mine': no neuron or predicate 'bog'; did you mean 'big'"),
        ("label == 'yess'", LABEL, "rule 'mine': 'label' has no class 'yess'; did you mean 'yes'"),
        ("y", {"y": Neurons("outt")}, "neurons 'y': the network has no module 'outt'; did you mean 'out'"),
        ("y", {"y": Neurons(classes=["a", "A"])}, "neurons 'y': classes must be two or more different"),
        ("y", {"y": Neurons(axes="a", over="b")}, "no axis 'b'"),
        ("big", {"big": Neurons()}, "2 neurons or predicates are named 'big'"),
        ("y == 1", {"y": Neurons(classes=[1, 2, 3])}, r"rule 'mine': 'y' has shape \(3, 2\), but .* \(rows, 3\)"),
        ("y", {"y": Neurons()}, r"rule 'mine': 'y' has shape \(3, 2\), but should have \(rows\)"),
        ("a", {"y": Neurons(units={"a": 2})}, "rule 'mine': 'y' has units 0 to 1"),
        ("y", {"y": Neurons(item=0)}, "rule 'mine': the network gives a Tensor with no item 0"),
        ("y[0]", {"y": Neurons(axes="a", softmax=0)}, "rule 'mine': 'y' was never reached: .* ran 0 softmaxes"),
        ("y[0] and big", {"y": Neurons(axes="a", order=(1, 0))}, "rule 'mine': 'y' has 2 rows, but 'big' has 3"),
        ("label == 'no' -> a", {**LABEL, "y": Neurons("relu", units={"a": 0})}, "rule 'mine': .* in the order"),
    ],
)
def test_a_mistake_is_named(network, formula, neurons, message):
    with pytest.raises(InputError, match=message):
        Constrained(network, rules(formula), neurons, predicates=BIG)(ROWS)
    assert not any(module._forward_hooks for module in network.modules())


@pytest.mark.parametrize(
    ("function", "neurons", "message"),
    [
        (lambda x, same: same(same(x)), Neurons("parts.same", axes="a"), "runs more than once"),
        (lambda x, same: x.softmax(1), Neurons(axes="a"), "gives probabilities, not logits"),
        (lambda x, same: x[..., None].sigmoid().squeeze(2), Neurons(axes="a"), "gives probabilities, not logits"),
        (lambda x, same: x.softmax(0), Neurons(axes="a", softmax=0), "runs along dimension 0, not 1"),
        (lambda x, same: (x, x), Neurons(axes="a"), "gives a tuple, not logits"),
    ],
)
def test_neurons_that_would_be_pushed_in_the_wrong_place_are_refused(function, neurons, message):
    with pytest.raises(InputError, match=f"rule 'mine': .*{message}"):
        Constrained(Calling(function, same=nn.Identity()), rules("y[0]"), {"y": neurons})(ROWS.clone().requires_grad_())


@pytest.mark.parametrize(
    ("predicate", "message"), [(Predicate(lambda rows: rows[:, 0]), "outside 0 to 1"), (Predicate(), "pass big=")]
)
def test_a_predicate_must_be_there_and_be_a_degree_of_truth(network, predicate, message):
    with pytest.raises(InputError, match=f"rule 'mine': .*{message}"):
        Constrained(network, rules("big -> label == 'no'"), LABEL, predicates={"big": predicate})(ROWS)


@pytest.mark.parametrize(
    ("neurons", "predicates", "message"),
    [({"label": "output"}, BIG, "'label' is a str; .* Neurons"), (LABEL, {"big": lambda rows: rows}, "in Predicate")],
)
def test_a_bare_path_or_function_is_told_what_to_be_wrapped_in(network, neurons, predicates, message):
    with pytest.raises(InputError, match=message):
        Constrained(network, rules("big -> label == 'no'"), neurons, predicates=predicates)
