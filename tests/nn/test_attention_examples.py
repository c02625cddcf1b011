import json
import re
import runpy

import polars as pl
import pytest

from tests.support import ROOT

# dog is a kind of animal, and big is the opposite of small.
WORDNET = {
    "index.noun": "  1 the licence\nanimal n 1 1 ~ 1 0 001\ndog n 1 1 @ 1 0 002\nmouse n 1 0 1 0 003\n",
    "data.noun": "001 05 n 01 animal 0 001 ~ 002 n 0000 | a beast\n002 05 n 01 dog 0 001 @ 001 n 0000 | a pet\n",
    "noun.exc": "mice mouse\n",
    "index.adj": "big a 1 1 ! 1 0 001\nsmall a 1 1 ! 1 0 002\n",
    "data.adj": "001 00 a 01 big 0 001 ! 002 a 0101 | large\n002 00 a 01 small 0 001 ! 001 a 0101 | little\n",
}


@pytest.fixture
def wordnet(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/logic_layer")
    for part in ("noun", "verb", "adj", "adv"):
        for name in (f"index.{part}", f"data.{part}", f"{part}.exc"):
            (tmp_path / name).write_text(WORDNET.get(name, ""))
    return tmp_path


@pytest.fixture
def scores(wordnet, monkeypatch, capsys):
    def run(script, data):
        monkeypatch.setattr("sys.argv", [script, str(data), f"--wordnet={wordnet}", "--seeds=2", "--epochs=1"])
        runpy.run_path(str(ROOT / "examples/logic_layer" / script), run_name="__main__")
        return {title: float(own) for title, own in re.findall(r"^(.+): ([\d.]+)", capsys.readouterr().out, re.M)}

    return run


def test_wordnet_relates_inflected_words_and_keeps_opposites_apart(wordnet):
    from lexicon import Lexicon

    lexicon = Lexicon(["The big Dogs", "the small animal"], wordnet)
    first, second = lexicon.encode(["the big dogs", "the small animal"])
    assert lexicon.related[first][:, second].nonzero().tolist() == [[2, 2]]
    assert lexicon.opposite[first][:, second].nonzero().tolist() == [[1, 1]]


def test_in_the_entailment_example_true_rules_beat_an_untrained_network(scores, tmp_path):
    pairs = [("a big dog", "a small dog", "contradiction"), ("the small dog sleeps", "big animal", "contradiction")]
    pairs += [("a dog", "an animal", "entailment"), ("a dog", "some mice", "neutral")]
    for name in ("train", "valid", "test"):
        pl.DataFrame(pairs, ["premise", "hypothesis", "label"], orient="row").write_csv(tmp_path / f"{name}.csv")
    found = scores("entailment.py", tmp_path)
    assert list(found) == ["no rules", "attention", "labels", "all rules"]
    assert found["all rules"] > found["no rules"]


def test_in_the_reading_example_true_rules_beat_an_untrained_network(scores, tmp_path):
    def paragraph(context, question, answer):
        answers = [{"answer_start": context.index(answer), "text": answer}]
        return {"context": context, "qas": [{"question": question, "answers": answers}]}

    def article(name):
        asked = [(f"big dogs {name} mice", "Who big dog mice?"), (f"animal mice small {name}", "Small dog mice who?")]
        return {"paragraphs": [paragraph(*texts, name) for texts in asked]}

    (tmp_path / "squad.json").write_text(json.dumps({"data": [article(name) for name in ("Rex", "Bo", "Max")]}))
    found = scores("reading.py", tmp_path / "squad.json")
    assert list(found) == ["no rules", "attention", "answer", "all rules"]
    assert found["all rules"] > found["no rules"]
