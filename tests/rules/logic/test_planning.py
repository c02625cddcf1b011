import numpy as np
import polars as pl
import pytest
import torch

from lnt import InputError
from lnt.data.classes import Classes
from lnt.data.schema import Schema
from lnt.rules.logic.network import LogicNetwork
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.vocabulary import Layer

CLASSES = Classes(["B-NP", "I-NP", "O"])
SCHEMA = Schema("label", CLASSES, {"word": "category", "size": "number"}, ["word"])


def tagging(**rules):
    return compile_rules(rules, [Layer("label", ("token",), CLASSES)], schema=SCHEMA, column_axes=("token",))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("size[t] > 1", [0, 1, 0, 1]),
        ("not size[t] > 1", [1, 0, 0, 0]),
        ("size[t] > 1 or word[t] == 'a'", [1, 1, 1, 1]),
        ("word[t] == word[t-1]", [0, 1, 0, 0]),
        ("word[t+1] != 'a'", [0, 0, 1, 0]),
        ("word[0] == 'a' and size[-1] == 4", [0, 0, 1, 1]),
        ("exists u: u > t and missing(size[u]) or size[u] == 2 and u != t", [1, 0, 0, 0]),
    ],
)
def test_conditions_on_columns_abstain_on_missing_values_and_stay_within_a_sentence(condition, expected):
    plan = tagging(r=f"forall t: ({condition}) -> label[t] == 'O'")
    two_sentences = pl.DataFrame({"word": ["a", "a", "a", "b"], "size": [1.0, 2.0, None, 4.0]})
    conditions = plan.conditions(two_sentences, np.array([0, 0, 1, 1]))
    run = LogicNetwork(plan).start(conditions=torch.from_numpy(conditions).view(2, 2, -1))
    assert run.constrain("label", torch.zeros(2, 2, 3), torch.ones(1))[..., 2].flatten().tolist() == expected


def test_a_conclusion_about_a_column_acts_as_its_contrapositive_and_says_so():
    plan = compile_rules({"r": "label == 'O' -> size > 1"}, [Layer("label", classes=CLASSES)], schema=SCHEMA)
    conditions = torch.from_numpy(plan.conditions(pl.DataFrame({"size": [0.0, 2.0, None]})))
    logits = LogicNetwork(plan).start(conditions=conditions).constrain("label", torch.zeros(3, 3), torch.ones(1))
    assert logits.tolist() == [[0, 0, -1], [0, 0, 0], [0, 0, 0]]
    assert (plan.columns, plan.contrapositives) == (["size"], ["r"])
    assert "contrapositive" in plan.warnings[0]


def test_rules_on_columns_alone_act_through_one_product():
    plan = tagging(**{f"r{n}": f"forall t: size[t] > {n} and word[t-1] != 'a' -> label[t] == 'O'" for n in range(50)})
    ((outputs,),) = plan.graph.rounds
    assert [isinstance(view.tensor, int) for view in outputs] == [False]


def test_a_repeated_subformula_has_one_neuron_whatever_its_variables_are_called():
    def gates(**rules):
        return sum(len(group.biases) for group in tagging(**rules).graph.circuit.groups)

    rule = "forall {0}: label[{0}] == 'O' or size[{0}] > 1 -> label[{0}+1] != 'I-NP'"
    assert gates(first=rule.format("t"), second=rule.format("u")) == gates(first=rule.format("t"))


def test_a_cycle_that_no_contrapositive_breaks_names_its_rules():
    with pytest.raises(InputError, match="rules 'there' and 'back' form a cycle") as refusal:
        tagging(
            fine="forall t: label[t] == 'O' -> label[t+1] != 'I-NP'",
            there="forall t: label[t] == 'O' -> label[t] == 'B-NP'",
            back="forall t: label[t] == 'B-NP' -> label[t] == 'O'",
        )
    assert refusal.value.location == ("rules", 1, "formula")


def test_a_later_layer_as_it_was_before_the_rules_cannot_act_on_an_earlier_one():
    with pytest.raises(InputError, match=r"rule 'r' forms a cycle .* 'late'"):
        compile_rules({"r": "unconstrained(late) -> early"}, [Layer("early"), Layer("late")])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("forall t: wrd[t] == 'a' -> label[t] == 'O'", "no column 'wrd'; did you mean 'word'"),
        ("forall t: lable[t] == 'O'", "did you mean 'label'"),
        ("forall t: label[t] == 'B-MP'", "no class 'B-MP'; did you mean 'B-NP'"),
        ("forall t: label[t]", "compare 'label' with a class"),
        ("forall t: label[t] == label[t+1]", "compare 'label' with a class"),
        ("forall t: label[t] > 1", "no arithmetic or order"),
        ("forall t: missing(label[t])", "only unconstrained"),
        ("label[t] == 'O'", "start the formula with 'forall t:'"),
        ("label == 'O'", r"as in label\[t\]"),
        ("forall t: word == 'a' -> label[t] == 'O'", r"as in word\[t\]"),
        ("forall t: label[t, t] == 'O'", "on each of its axes"),
        ("forall t: label[2 * t] == 'O'", "write a position as"),
        ("forall t, u: label[t] == 'O'", "'u' is not a position in anything"),
        ("forall t: exists t: label[t] == 'O'", "already in use"),
        ("forall t, u: word[t] == word[u] -> label[t] == 'O'", "one position variable"),
        ("forall t in 1..-1: label[t] == 'O'", "never from the end"),
        ("forall t: t -> label[t] == 'O'", "expected a condition"),
        ("forall t: t == 'a' -> label[t] == 'O'", "compare positions with numbers"),
        ("forall t: size[t] -> label[t] == 'O'", "expected a condition"),
        ("forall t: size[t] > 1 -> word[t] == 'a'", "no neuron to act on"),
        ("forall t: label[t] == 'O' -> label[t] != 'B-NP'", "every class or none"),
        ("forall t: label[t] == 'O' and label[t] == 'B-NP'", "every class or none"),
        ("forall a, b, c, d, e: " + " or ".join(f"label[{v}] == 'O'" for v in "abcde"), "ties 5 positions"),
        ("forall t: label[t] == 'O' -> ", "syntax error"),
    ],
)
def test_a_mistake_names_the_rule_and_its_cause(formula, message):
    with pytest.raises(InputError, match=f"^rule 'mine': .*{message}"):
        tagging(mine=formula)


def test_a_rule_that_unfolds_without_end_is_refused():
    with pytest.raises(InputError, match="rule 'r': the rules unfold to more than 100,000 terms"):
        compile_rules({"r": "(a <-> " * 40 + "b" + ")" * 40}, [Layer("a"), Layer("b")])
