"""The compiled network against plain evaluation of random formulas, one position at a time."""

import itertools
from dataclasses import dataclass

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lnt.data.classes import Classes
from lnt.rules.logic.network import LogicNetwork
from lnt.rules.logic.planning import compile_rules
from lnt.rules.logic.vocabulary import Layer

CONNECTIVES = {
    "and": lambda a, b: max(0, a + b - 1),
    "or": lambda a, b: min(1, a + b),
    "->": lambda a, b: min(1, 1 - a + b),
    "<->": lambda a, b: 1 - abs(a - b),
}
LENGTH, CLASSES = 4, "xyz"


@dataclass(frozen=True)
class Example:
    text: str
    value: object
    """Takes one row's tensors, as lists, and the value of each variable."""
    reach: frozenset = frozenset()
    """Each variable, with each offset that is used with it."""

    def __repr__(self):
        return self.text


def proposition(name):
    return Example(name, lambda row, _: row[name])


def negated(part):
    return Example(f"not ({part})", lambda row, at: 1 - part.value(row, at), part.reach)


def joined(word, left, right):
    def value(row, at):
        return CONNECTIVES[word](left.value(row, at), right.value(row, at))

    return Example(f"({left}) {word} ({right})", value, left.reach | right.reach)


def indexed(name, *positions, classes=None):
    def value(row, at):
        cell = row[name]
        for variable, offset in positions:
            cell = cell[at[variable] + offset]
        return sum(cell[CLASSES.index(each)] for each in classes) if classes else cell

    text = f"{name}[{', '.join(f'{variable}{offset:+}' for variable, offset in positions)}]"
    return Example(text + (f" in {tuple(classes)}" if classes else ""), value, frozenset(positions))


def domain(row, variable, part):
    offsets = {0} | {offset for name, offset in part.reach if name == variable}
    return [t for t in range(LENGTH) if all(0 <= t + o < LENGTH and row["mask"][t + o] for o in offsets)]


def quantified(word, variable, part):
    def value(row, at):
        values = [part.value(row, at | {variable: t}) for t in domain(row, variable, part)]
        return min(1, sum(values)) if word == "exists" else max(0, sum(values) - len(values) + 1)

    return Example(f"{word} {variable}: {part}", value, frozenset(each for each in part.reach if each[0] != variable))


def nested(leaves, size):
    def grow(parts):
        return parts.map(negated) | st.builds(joined, st.sampled_from(list(CONNECTIVES)), parts, parts)

    return st.recursive(leaves, grow, max_leaves=size)


def at(variable):
    return st.tuples(st.just(variable), st.sampled_from([0, 0, 1, -1, -2]))


def atoms(variable):
    label = st.builds(
        lambda position, classes: indexed("label", position, classes=classes),
        at(variable),
        st.sampled_from(["x", "y", "xz"]),
    )
    return label | st.builds(indexed, st.just("p"), at(variable))


PROPOSITIONS = nested(st.sampled_from("abcd").map(proposition), 10)
SMALL = nested(st.sampled_from("abc").map(proposition), 2)
PAIRS = st.builds(indexed, st.just("link"), at("t"), at("u")) | st.builds(indexed, st.just("link"), at("u"), at("t"))
ORDER = st.just(Example("t < u", lambda _, at: at["t"] < at["u"]))
INNER = st.builds(joined, st.sampled_from(list(CONNECTIVES)), PAIRS, nested(atoms("u") | atoms("t") | ORDER, 3))
AT_T = nested(atoms("t") | st.builds(quantified, st.sampled_from(["forall", "exists"]), st.just("u"), INNER), 4)


def distances(formula, rows):
    """What `formula -> out` adds to the logit of `out`."""
    plan = compile_rules({"r": f"({formula}) -> out"}, [Layer("out")], predicates=dict.fromkeys("abcd", ()))
    run = LogicNetwork(plan).start(predicates=dict(zip("abcd", rows.T, strict=True)))
    return run.constrain("out", torch.zeros(len(rows)), torch.ones(1))


def plainly(formula, rows):
    return torch.tensor([float(formula.value(dict(zip("abcd", row, strict=True)), {})) for row in rows.tolist()])


@given(PROPOSITIONS)
def test_on_zeros_and_ones_the_network_gives_the_truth_table(formula):
    table = torch.tensor(list(itertools.product([False, True], repeat=4)))
    assert torch.equal(distances(formula, table), plainly(formula, table))


@settings(max_examples=40)
@given(PROPOSITIONS)
def test_between_them_it_follows_lukasiewicz(formula):
    rows = torch.rand(30, 4, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(distances(formula, rows), plainly(formula, rows))


def sequences(seed):
    """Random truth values. For most seeds, with padding on either side."""
    random = torch.Generator().manual_seed(seed)
    spans = [(0, 4), (0, 4), (0, 4), (0, 3), (1, 4), (0, 2), (0, 1), (0, 0)] if seed % 3 else [(0, 4)] * 4
    return {
        "mask": torch.tensor([[start <= t < stop for t in range(LENGTH)] for start, stop in spans]),
        "label": torch.eye(3)[torch.randint(3, (len(spans), LENGTH), generator=random)],
        "p": torch.rand(len(spans), LENGTH, generator=random).round(),
        "link": torch.rand(len(spans), LENGTH, LENGTH, generator=random).round(),
    }


def started(rule, batch):
    layers = [Layer("label", ("token",), Classes(CLASSES)), Layer("out", ("token",))]
    axes, masks = {"p": ("token",), "link": ("token", "token")}, {} if batch["mask"].all() else {"token": batch["mask"]}
    plan = compile_rules({"r": rule}, layers, predicates=axes, unpadded={"token"} - masks.keys())
    predicates = {name: batch[name] for name in ("p", "link")}
    return LogicNetwork(plan).start(predicates=predicates, masks=masks)


@given(AT_T, st.sampled_from([0, 1, -1]), st.integers(0, 9))
def test_quantifiers_and_offsets_fire_exactly_where_every_position_is_real(premise, offset, seed):
    batch, conclusion = sequences(seed), indexed("out", ("t", offset))
    rule = joined("->", premise, conclusion)
    expected, instances = torch.zeros_like(batch["p"]), []
    for index in range(len(expected)):
        row = {name: tensor[index].tolist() for name, tensor in batch.items()}
        instances.append(len(places := domain(row, "t", rule)))
        for t in places:
            expected[index, t + offset] = premise.value(row, {"t": t})

    run = started(f"forall t: {rule}", batch)
    run.constrain("label", batch["label"].log(), torch.ones(1))
    assert torch.equal(run.constrain("out", torch.zeros_like(expected), torch.ones(1)), expected)
    counts = run.count({"label": batch["label"], "out": batch["p"]})
    assert counts.instances[:, 0].tolist() == instances
    assert torch.equal(counts.fired[:, 0], expected.sum(1))
    assert torch.equal(counts.broken[:, 0], (expected * (1 - batch["p"])).sum(1))


@settings(max_examples=60)
@given(PROPOSITIONS, st.permutations("abcd"))
def test_a_rule_among_neurons_is_broken_where_its_truth_table_says(formula, order):
    table = torch.tensor(list(itertools.product([0.0, 1.0], repeat=4)))
    layers = [*map(Layer, order), Layer("out")]
    run = LogicNetwork(compile_rules({"r": f"out -> ({formula})"}, layers)).start()
    broken = run.total("broken", {"out": torch.ones(16), **dict(zip("abcd", table.T, strict=True))})
    assert torch.equal(broken[:, 0], 1 - plainly(formula, table))


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(list(CONNECTIVES)), SMALL, st.booleans(), st.booleans()), max_size=3))
def test_wherever_a_neuron_stands_in_a_rule_it_is_pushed_to_the_only_value_that_satisfies_it(surroundings):
    formula = proposition("d")
    for word, other, swapped, denied in surroundings:
        formula = joined(word, other, formula) if swapped else joined(word, formula, other)
        formula = negated(formula) if denied else formula
    table = torch.tensor(list(itertools.product([0.0, 1.0], repeat=4)))
    when_false, when_true = plainly(formula, table).view(8, 2).T
    plan = compile_rules({"r": formula.text}, [Layer("d")], predicates=dict.fromkeys("abc", ()))
    run = LogicNetwork(plan).start(predicates=dict(zip("abc", table[::2].T, strict=False)))
    update, possible = run.constrain("d", torch.zeros(8), torch.ones(1)), when_false + when_true > 0
    assert torch.equal(update.sign()[possible], (when_true - when_false)[possible])
