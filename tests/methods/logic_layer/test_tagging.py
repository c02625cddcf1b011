import json
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from selectolax.lexbor import LexborHTMLParser
from torch import nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

import lnt
from examples.logic_layer.chunking import RULES, corpus
from lnt.errors import InputError
from lnt.methods.logic_layer.batches import Examples
from lnt.methods.logic_layer.model import Tagger
from lnt.methods.logic_layer.networks import BiLstm, WordInputs
from lnt.models.archive import Archive
from lnt.running import load_experiment
from lnt.training.devices import CPU
from tests.support import svg_words

TEST = corpus(40, seed=1) + "\nalas UH B-INTJ\n"
SENTENCES = [
    dict(zip(("word", "pos", "label"), map(list, zip(*map(str.split, text.splitlines()), strict=True)), strict=True))
    for text in TEST.split("\n\n")
]
QUICK = {"epochs": 2, "hidden_dim": 4}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conll")
    files = {"dataset": corpus(8, seed=0), "validation": corpus(20, seed=2), "test": TEST}
    for role, text in files.items():
        (folder / f"{role}.conll").write_text(text)
    data = {role: folder / f"{role}.conll" for role in files} | {"columns": ["word", "pos", "label"], "ignore": ["pos"]}
    hyperparameters = {"epochs": 15, "hidden_dim": 16, "learning_rate": 0.05}
    return {"kind": "logic_layer", "data": data, "rules": RULES, "seeds": [0], "hyperparameters": hyperparameters}


@pytest.fixture(scope="module")
def result(spec):
    return lnt.run(spec)


def changed(spec, **data):
    return spec | {"data": spec["data"] | data}


def spans(sentences):
    """Of BIO tags, by a regular expression over their text."""
    return {
        (at, text[: found.start()].count(" "), found[0].count(" "), found[1])
        for at, text in enumerate(map(" ".join, sentences))
        for found in re.finditer(r"[BI]-(\w+)(?: I-\1\b)*", text)
    }


def test_the_bilstm_equals_torchs_packed_one_whatever_the_padding():
    lengths, network = [5, 1, 3], BiLstm(entries=10, hidden=4, tags=3)
    nn.init.normal_(network.embeddings.weight)
    entries = WordInputs(np.arange(1, 10, dtype=np.int32)[:, None], None, None, None)
    reference = nn.LSTM(4, 4, bidirectional=True)
    backwards = {f"{name}_reverse": weight for name, weight in network.leftward.state_dict().items()}
    reference.load_state_dict(network.rightward.state_dict() | backwards)
    packed = pack_sequence(network.embeddings.weight[1:].split(lengths), enforce_sorted=False)
    expected = network.output(torch.cat(unpack_sequence(reference(packed)[0])))
    (batch,) = Examples(np.arange(9), np.repeat(range(3), lengths), CPU).in_order()
    torch.testing.assert_close(network(entries, batch)[batch.mask], expected[batch.indices[batch.mask]])


def test_true_rules_help_and_a_false_one_is_silenced(result):
    metrics, rules = result.metrics, {rule.name: rule for rule in result.metrics.rules}
    assert (metrics.verdict.outcome, metrics.verdict.measure) == ("helped", "F1")
    assert metrics.verdict.gain == pytest.approx(metrics.model_f1 - metrics.baseline_f1)
    assert (rules["mistaken"].flags, rules["mistaken"].accuracy) == (["unreliable", "silenced"], 0)
    assert rules["verbs"].support == 8 + 20
    assert rules["verbs"].violations < rules["verbs"].baseline_violations
    assert [name for name, rule in rules.items() if rule.harmful] == ["mistaken"]
    assert "'B-INTJ'" in metrics.warnings[0]
    assert [point["epoch"] for point in result.history] == list(range(1, 16))


def test_a_saved_tagger_reproduces_its_f1_and_its_violations(spec, result, tmp_path):
    result.model.save(tmp_path / "model.zip")
    tagger = lnt.load(tmp_path / "model.zip")
    tags = tagger.predict(SENTENCES)
    true, predicted = spans(sentence["label"] for sentence in SENTENCES), spans(tags)
    assert result.metrics.model_f1 == pytest.approx(2 * len(true & predicted) / (len(true) + len(predicted)))
    flat = [tag for sentence in tags for tag in sentence]
    (tmp_path / "new.conll").write_text(re.sub(r" \S+$", "", TEST, flags=re.MULTILINE))
    assert tagger.predict(spec["data"]["test"]) == tagger.predict(tmp_path / "new.conll") == flat
    assert tagger.predict(pl.DataFrame(SENTENCES)) == tags
    assert tagger.predict(pl.DataFrame(SENTENCES[0]).to_dicts()) == tags[0]
    assert (tagger.predict([]), tagger.predict([{"word": [], "pos": []}])) == ([], [[]])


def test_a_sentences_tags_do_not_depend_on_its_neighbours_or_their_length(spec):
    formulas = [
        "label[-1] == 'O'",
        "forall t: pos[t+1] == 'DT' or pos[t-1] == '.' -> label[t] == 'B-VP'",
        "forall t: label[t+1] == 'O' -> label[t] == 'I-NP'",
        "exists t: label[t] == 'B-PP'",
    ]
    rules = [{"formula": formula, "rho": 3} for formula in formulas]
    tagger = lnt.run(spec | {"rules": rules, "hyperparameters": QUICK}).model
    alone = np.concatenate([tagger.predict_proba([sentence]) for sentence in SENTENCES[-8:]])
    np.testing.assert_allclose(tagger.predict_proba(SENTENCES[-8:]), alone, atol=1e-5)


def test_rules_act_at_prediction(result):
    archive = result.model.to_archive()
    document = json.loads(archive.document)
    document["rules"]["verbs"]["rho"] += 2
    stronger = Tagger.from_archive(Archive(json.dumps(document).encode(), archive.arrays))
    answers = [model.predictions([{"word": "zzz", "pos": "VB"}])[0] for model in (stronger, result.model)]
    odds = [answer["probabilities"]["B-VP"] / answer["probabilities"]["O"] for answer in answers]
    assert np.log(odds[0] / odds[1]) == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"word": ["a"]}], "no column 'pos'"),
        ([{"word": ["a"], "pos": ["DT"]}, {"word": ["a", "b"], "pos": ["DT"]}], "row 1: .* 'word' has 2, 'pos' has 1"),
        ([{"word": ["a"], "pos": "DT"}], "'pos' has no list"),
        ([{"sentence": 0, "column_1": "a"}], "the file has 1 column, and the network and its rules read word, pos"),
    ],
)
def test_rows_that_do_not_fit_are_refused(result, rows, message):
    with pytest.raises(InputError, match=message):
        result.model.predict(rows)


def test_a_model_file_whose_arrays_do_not_fit_is_refused(result):
    archive = result.model.to_archive()
    with pytest.raises(InputError, match=r"damaged: .*output\.bias"):
        Tagger.from_archive(Archive(archive.document, {**archive.arrays, "output.bias": np.zeros(1, np.float32)}))


@pytest.fixture(scope="module")
def with_copies(spec, tmp_path_factory):
    """The run of `result`, with four training sentences added to its test file."""
    (file := tmp_path_factory.mktemp("copies") / "mixed.conll").write_text(f"{corpus(4, seed=0)}\n{TEST}")
    return lnt.run(changed(spec, test=file))


def test_the_test_file_shapes_nothing_that_rules_are_edited_by(result, with_copies):
    for field in ("rules", "sentences"):
        assert getattr(with_copies.metrics, field) == getattr(result.metrics, field)
    assert with_copies.model.file_contents().to_bytes() == result.model.file_contents().to_bytes()


def test_without_other_files_folds_give_the_figures_and_the_curve(spec):
    alone = changed(spec, validation=None, test=None) | {"hyperparameters": QUICK, "diagnostics": ["shares"]}
    done = []
    metrics = lnt.run(alone | {"rules": [RULES[2] | {"rho": 9}]}, watch=lambda share, _: done.append(share)).metrics
    assert metrics.evaluated_on == "out_of_fold"
    assert np.sum(metrics.confusion) == len(corpus(8, seed=0).split()) // 3
    assert [point.share for point in metrics.shares] == [0.05, 0.1, 0.2, 0.4, 1]
    assert (metrics.shares[-1].model, metrics.shares[-1].gain) == pytest.approx(
        (metrics.model_f1, metrics.verdict.gain)
    )
    (rule,) = metrics.rules
    assert (rule.effect, rule.effect_low, rule.effect_high) == (
        metrics.verdict.gain,
        metrics.verdict.low,
        metrics.verdict.high,
    )
    assert (metrics.model_violations, metrics.label_violations) == (0, 0)
    assert (done[-1], done) == (1, sorted(done))


def test_copies_of_training_sentences_are_left_out_of_the_verdict_which_says_so(result, with_copies):
    mixed, clean = with_copies.metrics, result.metrics
    assert mixed.without_repeats.model_f1 == clean.model_f1 != mixed.model_f1
    assert mixed.verdict.summary == f"{clean.verdict.summary} {mixed.warnings[0]}"
    assert "copies" in mixed.warnings[0]


def test_copies_of_training_sentences_give_no_verdict(spec, tmp_path):
    (tmp_path / "copies.conll").write_text(corpus(4, seed=0))
    metrics = lnt.run(changed(spec, test=tmp_path / "copies.conll") | {"rules": [], "hyperparameters": QUICK}).metrics
    assert "there is no verdict" in metrics.verdict.summary


@pytest.mark.parametrize(
    ("data", "formula", "message"),
    [
        ({}, "forall t: poss[t] == 'NN' -> label[t] == 'O'", "rule 'mine': no column 'poss'; did you mean 'pos'"),
        ({}, "forall t: pos[t] == 'NN' -> label[t] == 'B_NP'", "rule 'mine': .*did you mean 'B-NP'"),
        ({}, "pos == 'NN' -> label == 'O'", "rule 'mine'"),
        ({"columns": ["word", "label"], "ignore": []}, "label[0] != 'O'", "2 names, but data.dataset has 3 columns"),
        ({"columns": ["word", "pos", "chunk"]}, "label[0] != 'O'", "data.label: no column 'label'"),
        ({"columns": ["word", "word", "label"]}, "label[0] != 'O'", "a name of its own"),
        ({"test": pl.DataFrame({"word": ["a"]})}, "label[0] != 'O'", "data.test is a table"),
    ],
)
def test_a_request_that_cannot_run_is_refused(spec, data, formula, message):
    with pytest.raises(InputError, match=message):
        load_experiment(changed(spec, **data) | {"rules": [{"name": "mine", "formula": formula}]})


@pytest.mark.parametrize("role", ["dataset", "test"])
def test_an_unknown_tag_scheme_is_refused_before_training(spec, tmp_path, role):
    (file := tmp_path / "names.conll").write_text(f"{corpus(8, seed=3)}\nAda NNP BEGIN-PER\nKing NNP INSIDE-PER\n")
    with pytest.raises(InputError, match=r"'BEGIN-PER' .* a scheme that lnt does not know") as refused:
        load_experiment(changed(spec, **{role: file}))
    assert refused.value.location == ("data", "label")


def test_networks_too_large_for_memory_are_refused_before_training(spec):
    with pytest.raises(InputError, match="lower hidden_dim"):
        load_experiment(spec | {"seeds": [0, 1, 2], "hyperparameters": {"hidden_dim": 2_048}})


@pytest.mark.parametrize("kind", ["distill", "logic_layer"])
def test_a_conll_file_needs_its_columns_named(spec, kind):
    with pytest.raises(InputError, match=r"is a CoNLL file; .*data\.columns"):
        load_experiment({"kind": kind, "data": {"dataset": spec["data"]["dataset"]}})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_tagger_trains_on_cuda_and_predicts_on_the_cpu(spec):
    result = lnt.run(spec | {"hyperparameters": spec["hyperparameters"] | {"device": "cuda"}})
    assert result.metrics.verdict.outcome == "helped"
    assert len(result.model.predict(SENTENCES)) == len(SENTENCES)


@pytest.mark.parametrize(("high", "shown"), [(0.004, "unclear-1.5 to +0.4"), (-0.002, "-0.6-1.5 to -0.2")])
def test_an_effect_is_shown_with_its_interval_and_has_no_number_if_that_spans_zero(result, high, shown):
    rule = result.metrics.rules[0].model_copy(update={"effect": -0.006, "effect_low": -0.015, "effect_high": high})
    report = replace(result, metrics=result.metrics.model_copy(update={"rules": [rule]})).report
    assert shown in [cell.text(strip=True) for cell in LexborHTMLParser(report.fragment(str)).css("td")]


def test_the_report_shows_sentences_with_each_wrong_tag_struck_through(result):
    report, sentences = result.report, result.metrics.sentences
    page = LexborHTMLParser(report.fragment(str))
    assert [word.text() for word in page.css_first(".tagged").css("[scope=col]")] == sentences[0].words
    tags = [
        pair
        for sentence in sentences
        for predicted in (sentence.baseline, sentence.model)
        for pair in zip(predicted, sentence.labels, strict=True)
    ]
    assert [struck.text() for struck in page.css("del")] == [tag for tag, label in tags if tag != label]
    assert any("F1" in word for word in svg_words(report.plot("verdict").encoded("svg")))
    assert {rule["name"] for rule in RULES} & set(svg_words(report.plot("violations").encoded("svg")))
