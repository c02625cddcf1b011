import numpy as np
import pytest

from lnt.errors import InputError
from lnt.evaluation.spans import Tagset


def counts(true, said):
    """Sentences are apart by bars."""
    names = sorted(set(f"{true} {said}".split()) - {"|"})
    sentences = np.array([at for at, own in enumerate(true.split("|")) for _ in own.split()])
    codes = (np.array([names.index(tag) for tag in own.split() if tag != "|"]) for own in (true, said))
    return Tagset(names).count(*codes, sentences)


@pytest.mark.parametrize(
    ("true", "said", "expected"),
    [
        ("B-NP I-NP O B-VP", "B-NP I-NP O B-VP", (2, 2, 2)),
        ("B-NP I-NP I-NP", "B-NP I-NP B-NP", (0, 2, 1)),
        ("B-NP I-NP", "B-VP I-VP", (0, 1, 1)),
        ("O B-NP I-NP", "O I-NP I-NP", (1, 1, 1)),
        ("B-NP B-VP", "B-NP I-VP", (2, 2, 2)),
        ("B-NP | B-NP", "B-NP | I-NP", (2, 2, 2)),
        ("B-X E-X S-X B-X I-X E-X", "B-X I-X B-X B-X E-X I-X", (2, 4, 3)),
        ("B-X L-X U-X", "B-X E-X I-X", (2, 2, 2)),
        ("B-X M-X E-X S-X", "B-X M-X E-X O", (1, 1, 2)),
        ("B M E S B E", "B M E B M E", (1, 2, 3)),
        ("B I O B", "B I I B", (1, 2, 2)),
        ("PER-B PER-I O LOC-B", "PER-B PER-I O LOC-B", (2, 2, 2)),
        ("X_B X_I X_E X_S", "X_B X_L X_U X_U", (1, 3, 2)),
        ("b_per I_PER o B.LOC I.LOC", "b_per I_PER o B.LOC o", (1, 2, 2)),
        ("B-PER I-PER LOC-B LOC-I", "B-PER I-PER LOC-B LOC-B", (1, 3, 2)),
        ("E-MAIL-B E-MAIL-I PER-B", "E-MAIL-B E-MAIL-I PER-B", (2, 2, 2)),
        ("B-A I-A B-B I-B", "B-A I-A B-B I-B", (2, 2, 2)),
        ("A-B A-I B-B B-I", "A-B A-I B-B B-I", (2, 2, 2)),
        ("b i o b", "b i i b", (1, 2, 2)),
        ("B-X I-X 0 0", "B-X I-X 0 0", (1, 1, 1)),
        ("SIZE-M SIZE-M SIZE-L O", "SIZE-M SIZE-M SIZE-L O", (3, 3, 3)),
        ("DATE-START DATE-END O", "DATE-START DATE-END O", (2, 2, 2)),
        ("NN NN VB IN", "NN NN NN IN", (3, 4, 4)),
    ],
)
def test_spans_are_counted_as_conlleval_counts_them(true, said, expected):
    found = counts(true, said)
    assert (found.right.sum(), found.said.sum(), found.true.sum()) == expected
    assert found.f1 == pytest.approx(2 * expected[0] / (expected[1] + expected[2]))


@pytest.mark.parametrize(
    "tags", ["BEGIN-PER INSIDE-PER O", "PER_start PER_cont O", "BPER IPER O", "B-PER I-PER W-PER O", "(PER* * *)"]
)
def test_an_unknown_scheme_is_refused(tags):
    with pytest.raises(InputError, match="a scheme that lnt does not know"):
        Tagset(tags.split())


def test_without_spans_there_is_no_f1():
    assert counts("O O", "O O").f1 is None


def test_sentence_scores_have_the_mean_and_the_spread_of_bootstrapped_f1():
    random, tagset = np.random.default_rng(0), Tagset(["O", "B-X", "I-X"])
    sentences = np.repeat(np.arange(300), random.integers(1, 30, 300))
    true = random.integers(3, size=len(sentences))
    said = np.where(random.random(len(true)) < random.random(300)[sentences] / 2, 0, true)
    found = tagset.count(true, said, sentences)
    draws = random.integers(300, size=(2_000, 300))
    resampled = 2 * found.right[0, draws].sum(axis=1) / (found.said + found.true)[0, draws].sum(axis=1)
    assert found.shares_of_f1.mean() == pytest.approx(found.f1)
    assert found.shares_of_f1.std() / 300**0.5 == pytest.approx(resampled.std(), rel=0.1)
