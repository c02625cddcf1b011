"""The decoder is compared with a search over every sequence of tags, whose violations the rules' circuit counts."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import torch

from lnt.data.classes import Classes
from lnt.data.schema import Schema
from lnt.methods.logic_layer.encoded_frame import EncodedFrame
from lnt.methods.logic_layer.layer_rules import LayerRules
from lnt.rules.logic.network import LogicNetwork
from lnt.spec.logic_layer import HARD_RHO

SCHEMA = Schema("label", Classes(["O", "B", "I"]), {"word": "category"}, ["word"])
NEIGHBOURS = [
    "forall t: label[t-1] == 'O' -> label[t] != 'I'",
    "forall t: word[t] == 'a' and label[t] == 'B' -> label[t+1] == 'I'",
    "forall t: word[t-1] != 'b' -> (label[t+1] == 'O' <-> label[t+2] != 'B')",
    "label[0] == 'B' -> label[1] == 'O'",
    "label[-1] == 'I' or label[-2] in ('O', 'B')",
]
OTHERS = [
    "forall t: label[t-2] == 'O' -> label[t] != 'I'",
    "forall i, j: i < j and label[i] == 'B' -> label[j] != 'B'",
    "forall t: word[t-1] == 'a' -> label[t] == 'I'",
    "exists t: label[t] == 'B' and label[t+1] == 'I'",
]
SENTENCES = ["abab", "a", "baa", "ab"]


def compiled(formulas):
    return LayerRules(dict(zip(formulas, formulas, strict=True)), SCHEMA, True, True, {}, [])


def encoded(sentences):
    frame, rules = pl.DataFrame({"word": list("".join(sentences))}), compiled(NEIGHBOURS)
    numbers = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
    result = EncodedFrame(frame, numbers, rules, LogicNetwork(rules.plan))
    return result, result.examples(np.arange(frame.height))


def test_only_rules_on_two_neighbouring_tags_are_left_to_the_decoder():
    assert list(compiled(NEIGHBOURS + OTHERS).plan.transitions) == list(range(len(NEIGHBOURS)))


@pytest.mark.parametrize("rho", [[1.0, 2.0, 0.5, 3.0, 1.5], [1000.0, 1000.0, 0.0, 1.0, 0.0]])
def test_tags_probabilities_and_likelihood_equal_those_of_a_full_search(rho):
    logits, rho = torch.randn(10, 3, generator=torch.Generator().manual_seed(1)), torch.tensor(rho)
    best, marginals, loss = [], [], 0.0
    for sentence, own in zip(SENTENCES, logits.split(list(map(len, SENTENCES))), strict=True):
        (frame, examples), paths = encoded([sentence]), torch.tensor(list(product(range(3), repeat=len(sentence))))
        broken = torch.tensor(np.array([frame.count(examples, path.numpy()).broken for path in paths])).float()
        log_probs = (own.T.gather(0, paths).sum(dim=1) - broken @ rho).log_softmax(dim=0)
        best += paths[log_probs.argmax()].tolist()
        marginals.append(torch.einsum("p,pwt->wt", log_probs.exp(), torch.eye(3)[paths]))
        loss -= log_probs[-1].item()
    frame, examples = encoded(SENTENCES)
    assert frame.classes(examples, logits, rho).tolist() == best != logits.argmax(dim=1).tolist()
    torch.testing.assert_close(frame.log_probs(examples, logits, rho).exp(), torch.cat(marginals))
    assert sum(frame.losses(examples, logits, np.full(10, 2), rho)).item() == pytest.approx(loss, rel=1e-5)


def test_hard_rules_on_a_long_sentence_do_not_round_away_the_network():
    """Only the last rule on neighbours is on, so each earlier word's tag is independent of the others."""
    frame, examples = encoded(["a" * 500])
    logits = torch.randn(500, 3, generator=torch.Generator().manual_seed(2)) + HARD_RHO
    rho = torch.tensor([0, 0, 0, 0, HARD_RHO])
    torch.testing.assert_close(frame.log_probs(examples, logits, rho).exp()[:-2], logits.softmax(dim=1)[:-2])
    assert frame.classes(examples, logits, rho)[:-2].tolist() == logits.argmax(dim=1)[:-2].tolist()
