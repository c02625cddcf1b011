import math

import pytest
import torch

from lnt.data.classes import Classes
from lnt.rules.logic.network import LogicNetwork
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.strengths import Strengths, choose_strengths
from lnt.rules.logic.vocabulary import Layer

LABEL = Layer("label", ("token",), Classes("abc"))
TRAITS = Layer("traits", units=("a", "b", "c"))
ATTENTION = Layer("att", ("query", "key"), softmax_over=1)


def network(formulas, *layers, **predicates):
    rules = {f"r{index}": formula for index, formula in enumerate(formulas)}
    return LogicNetwork(compile_rules(rules, layers, predicates=predicates))


def update(formulas, layer, logits, rho=1.0, masks=None, **predicates):
    """For one row. A predicate runs along the layer's last axes."""
    given = {name: torch.tensor([value]) for name, value in predicates.items()}
    axes = {name: layer.axes[len(layer.axes) + 1 - value.ndim :] for name, value in given.items()}
    run = network(formulas, layer, **axes).start(predicates=given, masks=masks)
    return (run.constrain(layer.name, logits[None], torch.full((len(formulas),), rho)) - logits)[0]


def assert_near(found, expected):
    torch.testing.assert_close(found, torch.tensor(expected, dtype=found.dtype), atol=1e-4, rtol=0)


def sure(tags):
    return 30 * torch.eye(3)[["abc".index(tag) for tag in tags]]


def test_rho_is_added_to_a_conclusion_and_taken_from_a_negated_one():
    rules = ["p and q -> a and not b", "p -> c"]
    assert_near(update(rules, TRAITS, torch.zeros(3), rho=2.0, p=0.9, q=0.6), [1.0, -1.0, 1.8])


def test_a_disjunction_pushes_each_side_as_far_as_the_others_fall_short():
    assert_near(
        update(["p -> a or b or q"], TRAITS, torch.tensor([0.5, 0.2, 0.5]).logit(), p=1.0, q=0.1), [0.7, 0.4, 0]
    )


def test_classes_of_one_softmax_are_pushed_as_one_set():
    rule = "forall t: p[t] -> label[t] == 'a' or 'c' == label[t]"
    assert_near(update([rule], LABEL, sure("aa"), p=[1.0, 0.0]), [[1, 0, 1], [0, 0, 0]])


def test_exists_pushes_only_candidates_and_only_as_far_as_the_other_candidates_fall_short():
    logits = torch.tensor([[0.5, 0.3, 0.2]]).log()
    found = update(["forall i: exists j: near[i, j] and att[i, j]"], ATTENTION, logits, near=[[0.0, 1.0, 1.0]])
    assert_near(found, [[0, 0.8, 0.7]])


def test_attention_is_read_without_its_padding():
    masks = {"key": torch.tensor([[True, True, False]])}
    rule = "forall i, j: unconstrained(att[i, j]) -> att[i, j]"
    assert_near(update([rule], ATTENTION, torch.tensor([[0.0, 0.0, 9.0]]), masks=masks), [[0.5, 0.5, 0]])


def test_a_rule_between_positions_reads_the_layer_after_the_rules_on_data():
    rules = ["forall t: label[t] == 'b' -> label[t+1] != 'c'", "forall t: p[t] -> label[t] == 'b'"]
    found = update(rules, LABEL, torch.zeros(2, 3), rho=math.log(2), p=[1.0, 0.0])
    assert_near(found / math.log(2), [[0, 1, 0], [0, 0, -0.5]])


def test_rules_between_positions_may_point_both_ways():
    rule = "forall t: label[t] == 'a' <-> label[t+1] == 'b'"
    assert_near(update([rule], LABEL, sure("acb")), [[0, 0, 0], [1, 1, 0], [0, 0, 0]])


def test_narrowing_a_label_rules_out_the_rest():
    found = update(["forall t: p[t] and label[t] in ('a', 'b') -> label[t] == 'a'"], LABEL, sure("c"), p=[1.0])
    assert_near(found - found.max(), [[0, -1, 0]])


def test_rules_between_units_chain_in_whatever_order_they_are_written():
    logits = torch.full((3,), -20.0)
    assert_near(update(["b -> c", "a -> b", "p -> a"], TRAITS, logits, rho=40.0, p=1.0), [40, 40, 40])


def test_the_rule_that_closes_a_cycle_among_units_acts_as_its_contrapositive():
    rules = ["a -> b", "b -> c", "c -> a"]
    assert network(rules, TRAITS).plan.contrapositives == ["r2"]
    assert_near(update(rules, TRAITS, torch.tensor([-20.0, -20.0, 20.0])), [0, 0, -1])


def test_a_conclusion_about_an_earlier_layer_acts_as_its_contrapositive():
    compiled = network(["late or middle -> early"], Layer("early"), Layer("middle"), Layer("late"))
    run, rho, logits = compiled.start(), torch.ones(1), torch.tensor([0.2]).logit()
    found = [run.constrain(name, logits, rho) - logits for name in ("early", "middle", "late")]
    assert_near(torch.cat(found), [0, -0.8, -0.8])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("label[0] == 'a'", [0, 1, 0, 0, 0]),
        ("label[-1] == 'a'", [0, 0, 0, 1, 0]),
        ("label[0] == 'c' -> label[-2] == 'a'", [0, 0, 1, 0, 0]),
        ("label[7] == 'a'", [0, 0, 0, 0, 0]),
        ("forall t in 2..9: label[t] == 'a'", [0, 0, 1, 1, 0]),
        ("forall t: t % 2 == 1 -> label[t] == 'a'", [0, 1, 0, 1, 0]),
        ("forall t: label[t-1] != 'b' -> label[t] == 'a'", [0, 0, 1, 1, 0]),
    ],
)
def test_fixed_positions_ranges_and_edges_respect_the_padding(rule, expected):
    masks = {"token": torch.tensor([[False, True, True, True, False]])}
    assert_near(update([rule], LABEL, sure("ccccc"), masks=masks)[:, 0], expected)


def test_an_unknown_predicate_fires_nothing_under_either_sign():
    assert_near(update(["p -> a", "not p -> b", "p or q -> c"], TRAITS, torch.zeros(3), p=math.nan, q=1.0), [0, 0, 1])


MIXED = [
    "forall i, j: near[i, j] and not att[i, j-1] -> att[i, j]",
    "forall i: (exists j: att[i, j] and near[i, j]) -> tag[i] == 'a' or tag[i+1] == 'b'",
    "forall i: tag[i] == 'a' -> tag[i+1] != 'c'",
    "exists i: tag[i] == 'c'",
]


def mixed(attention, tags, rho, near, lengths):
    compiled = network(MIXED, ATTENTION, Layer("tag", ("query",), Classes("abc")), near=("query", "key")).double()
    masks = dict.fromkeys(("query", "key"), torch.arange(near.shape[1]) < torch.tensor(lengths)[:, None])
    run = compiled.start(predicates={"near": near}, masks=masks)
    return run.constrain("att", attention, rho), run.constrain("tag", tags, rho)


@pytest.fixture
def tensors():
    random = torch.Generator().manual_seed(0)
    shapes = [(2, 3, 3), (2, 3, 3), (4,), (2, 3, 3)]
    return [torch.rand(shape, generator=random, dtype=torch.float64).sqrt().requires_grad_() for shape in shapes]


def test_gradients_agree_with_finite_differences(tensors):
    assert torch.autograd.gradcheck(lambda *given: mixed(*given, [3, 2]), tensors, fast_mode=True)


def test_with_rho_0_the_logits_are_unchanged(tensors):
    attention, tags, rho, near = tensors
    assert all(map(torch.equal, mixed(attention, tags, 0 * rho, near, [3, 2]), (attention, tags)))


def test_a_row_gives_the_same_result_whatever_its_padding_holds(tensors):
    attention, tags, rho, near = (tensor.detach() for tensor in tensors)
    alone = mixed(attention[1:, :2, :2], tags[1:, :2], rho, near[1:, :2, :2], [2])
    attention[1, 2], attention[1, :, 2], tags[1, 2], near[1, 2] = math.nan, -math.inf, math.nan, math.nan
    padded = mixed(attention, tags, rho, near, [3, 2])
    torch.testing.assert_close((padded[0][1:, :2, :2], padded[1][1:, :2]), alone)


def test_each_row_may_have_its_own_rho():
    run = network(["a", "not b"], TRAITS).start()
    assert_near(run.constrain("traits", torch.zeros(2, 3), torch.tensor([[1.0, 2], [3, 4]])), [[1, -2, 0], [3, -4, 0]])


def test_only_a_learned_rho_moves_and_it_stays_positive():
    strengths = Strengths([2.0, 2.0], [False, True])
    strengths().sum().backward()
    strengths.growth.data -= 5 * strengths.growth.grad
    assert strengths()[0] == 2
    assert 0 < strengths()[1] < 0.01


def test_the_search_finds_each_free_rules_best_rho_and_scores_nothing_twice():
    tried = []

    def score(values):
        tried.append(tuple(values))
        return -abs(values[0] - 4) - abs(values[2])

    assert choose_strengths(score, [1, 7, 1], [0, 2], [0, 1, 4]) == [4, 7, 0]
    assert len(tried) == len(set(tried))


def test_a_gain_within_the_noise_of_the_rows_does_not_keep_a_rule():
    noise = torch.tensor([1.0, -1.0] * 8)

    def score(values):
        """Each unit of rho gains 0.1 on average. The first rule's gain has a standard error of 0.26."""
        return values[0] * (0.1 + noise) + values[1] * (0.1 + noise / 10)

    assert choose_strengths(score, [1, 1], [0, 1], [0, 1, 4]) == [0, 4]


def test_a_tally_needs_no_pass_through_the_layers():
    rules = ["forall t: (p[t] or p[t-1]) and (label[t-1] == 'a' or p[t]) -> label[t] == 'b'"]
    run = network(rules, LABEL, p=("token",)).start(predicates={"p": torch.tensor([[True, False, True]])})
    counts = run.count({"label": torch.eye(3)[None]})
    assert (counts.instances.item(), counts.fired.item(), counts.broken.item()) == (2, 2, 1)
