"""Word lists, patterns, plain text, unlabeled sentences and pretrained vectors."""

import json
import random

import numpy as np
import polars as pl
import pytest

import lnt
from examples.logic_layer.chunking import corpus
from lnt.data.files.conll import words_of
from lnt.data.files.plain_text import split_words
from lnt.data.loading import table_from_file
from lnt.errors import InputError
from lnt.methods.logic_layer.predicates import add_predicates
from lnt.methods.logic_layer.rule_features import features_of
from lnt.running import load_experiment
from lnt.spec.logic_layer import WordPredicate
from tests.encoders import ANIMALS, FOODS

CITIES = [f"{first}{last}" for first in ("al", "bo", "cu", "de", "fi") for last in ("ka", "lo", "mi", "nu")]
PEOPLE = [city[::-1] for city in CITIES]
LISTED = {"name": "cities", "terms": CITIES, "then": "B-LOC", "rho": 3}


def visits(kinds, count):
    """Only the name in a sentence tells its tag."""
    draw, choices = random.Random(0), [(word, tag) for tag, words in kinds.items() for word in words]
    return "\n".join("we O\nsaw O\n{} {}\n{} O\n".format(*draw.choice(choices), at) for at in range(count))


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    (folder / "train.conll").write_text(visits({"B-LOC": CITIES[:4], "B-PER": PEOPLE[:4]}, 16))
    (folder / "valid.conll").write_text(visits({"B-LOC": CITIES[4:8], "B-PER": PEOPLE[4:8]}, 8))
    (folder / "test.conll").write_text(visits({"B-LOC": CITIES[8:], "B-PER": PEOPLE[8:]}, 20))
    files = {"dataset": "train", "validation": "valid", "test": "test"}
    data = {role: folder / f"{name}.conll" for role, name in files.items()} | {"columns": ["word", "label"]}
    hyperparameters = {"epochs": 15, "hidden_dim": 8, "learning_rate": 0.05}
    return {"kind": "logic_layer", "data": data, "rules": [LISTED], "seeds": [0], "hyperparameters": hyperparameters}


def changed(spec, **data):
    return spec | {"data": spec["data"] | data}


@pytest.mark.parametrize(
    "words",
    [
        "Mr. Lee does n't sell U.S. bonds at $ 1,000.50 ( yet ) .",
        "See https://a.org/x?y=1 , or ask jo.e@a.org ... #tbt",
        "It 's a well-known AT&T plan !",
        "O'Neil 's team ca n't start at two o'clock .",
        "我 在 Beijing 。",
    ],
)
def test_plain_text_is_split_as_treebanks_split_it(words):
    text = words
    for spaced in (" n't", " 's", " ,", " )", " ...", " .", " !", "( ", "$ ", " 在 ", " 。"):
        text = text.replace(spaced, spaced.strip())
    assert split_words(text) == words.split()


def test_terms_match_whole_phrases_within_a_sentence_and_patterns_whole_words():
    frame = pl.DataFrame({"word": ["NEW", "york", "Macy", "\u2019s", "A1", "a1", "A1b", "new", "york"]})
    predicates = {
        "name": WordPredicate(terms=["New York", "macy's"], column="word"),
        "code": WordPredicate(pattern=r"[A-Z]\d|x|'s", column="word", match_case=True),
    }
    found = add_predicates(frame, np.array([0] * 8 + [1]), predicates).drop("word")
    true = {column.name: (column == "true").arg_true().to_list() for column in found}
    assert true == {"name": [0, 1, 2, 3], "name_start": [0, 2], "code": [3, 4]}


def test_the_network_gets_each_test_on_one_word_and_no_conclusion():
    formula = "forall t: t > 0 and pos[t-1] != 'DT' and (city[t] or word[t] == word[t+1]) -> label[t] == 'O'"
    assert features_of(formula, {"pos", "city", "word"}) == ["pos != 'DT'", "city"]


def test_a_word_list_tags_unseen_names_in_plain_text(spec, tmp_path):
    result = lnt.run(spec)
    assert result.metrics.baseline_f1 < 0.8 < result.metrics.model_f1
    result.model.save(tmp_path / "model.zip")
    tagger, texts = lnt.load(tmp_path / "model.zip"), ["We saw Finu 0", "", "We saw Akla 0"]
    tags = [["O", "O", "B-LOC", "O"], [], ["O", "O", "B-PER", "O"]]
    assert tagger.predict(texts) == tagger.predict(pl.DataFrame({"text": texts})) == tags
    assert tagger.predictions([{"text": texts[0]}])[0]["words"] == ["We", "saw", "Finu", "0"]
    assert tagger.predict([text.split() for text in texts]) == tagger.predict([texts[0], None, texts[2]]) == tags
    with pytest.raises(InputError, match="put it in a list"):
        tagger.predict(texts[0])
    (tmp_path / "new.sentences").write_text("\n".join(texts))
    assert tagger.predict(tmp_path / "new.sentences") == tags[0] + tags[2]


def test_a_rule_teaches_the_network_on_unlabeled_sentences(spec, tmp_path):
    """The rule and its feature are removed from the trained model, which must still know the cities."""
    (file := tmp_path / "more.sentences").write_text("".join(f"we saw {name} 0\n" for name in (CITIES + PEOPLE) * 8))

    def known_cities(result):
        archive = result.model.to_archive()
        document = json.loads(archive.document)
        document["predicates"]["terms of cities"]["terms"] = ["nowhere"]
        bare = type(result.model).from_archive(type(archive)(json.dumps(document).encode(), archive.arrays))
        shares = bare.predict_proba([f"we saw {name} 0" for name in CITIES[8:] + PEOPLE[8:]])[2::4]
        cities, people = np.split(shares[:, bare.classes.index("B-LOC")], 2)
        return (cities[:, None] > people).mean()

    done = []
    taught = lnt.run(changed(spec, unlabeled=file), watch=lambda share, _: done.append(share))
    assert known_cities(lnt.run(spec)) < 0.8 < 0.95 < known_cities(taught)
    assert (done[-1], done) == (1, sorted(done))
    assert str(tmp_path) not in taught.model.provenance.model_dump_json()


def test_tags_that_data_labeled_hides_are_never_learned(spec, tmp_path):
    sentences = spec["data"]["dataset"].read_text().split("\n\n")
    kept = np.random.default_rng(0).permutation(len(sentences))[:6]
    swapped = [own if at in kept else own.replace("saw O", "saw B-PER") for at, own in enumerate(sentences)]
    (file := tmp_path / "swapped.conll").write_text("\n\n".join(swapped))
    quick = spec | {"hyperparameters": {"epochs": 2, "hidden_dim": 4}}
    models = [lnt.run(changed(quick, labeled=6, dataset=one)).model for one in (spec["data"]["dataset"], file)]
    assert models[0].file_contents().to_bytes() == models[1].file_contents().to_bytes()


def test_a_hard_rule_holds_against_the_labels_and_an_unbroken_automatic_one_becomes_hard(spec, tmp_path):
    (file := tmp_path / "many.conll").write_text(visits({"B-LOC": CITIES, "B-PER": PEOPLE}, 60))
    rules = [
        {"name": "against", "formula": "forall t: label[t] == 'B-LOC' -> label[t+1] != 'O'", "rho": "hard"},
        {
            "name": "kept",
            "formula": "forall t: word[t] == 'we' or word[t] == 'saw' -> label[t] == 'O' or label[t+1] == 'O'",
        },
    ]
    result = lnt.run(
        changed(spec, dataset=file)
        | {"rules": rules, "hyperparameters": {"epochs": 5, "hidden_dim": 8, "learning_rate": 0.05}}
    )
    assert result.model.rho == {"against": 1000, "kept": 1000}
    assert not result.metrics.rules[0].violations
    assert result.metrics.baseline_violations > 0 == result.metrics.model_violations


def test_the_default_vectors_tag_unseen_words_and_travel_in_the_model(spec, tiny_encoder, tmp_path, monkeypatch):
    (file := tmp_path / "food.conll").write_text(visits({"B-LOC": FOODS[:4], "B-PER": ANIMALS[:4]}, 16))
    result = lnt.run(changed(spec, dataset=file) | {"rules": []})
    assert result.chosen[0]["encoder"] == tiny_encoder.name
    result.model.save(tmp_path / "model.zip")
    monkeypatch.setenv("LNT_ENCODERS", "none")
    tags = lnt.load(tmp_path / "model.zip").predict([f"we saw {word} 0" for word in FOODS[4:] + ANIMALS[4:]])
    assert [sentence[2] for sentence in tags] == ["B-LOC", "B-LOC", "B-PER", "B-PER"]


@pytest.mark.parametrize(
    ("encoder", "is_missing", "reason"),
    [("auto", False, "knows their language"), ("auto", True, "cannot load the encoder"), (None, True, None)],
)
def test_a_tagger_without_the_default_vectors_says_why(spec, tiny_encoder, monkeypatch, encoder, is_missing, reason):
    if is_missing:
        monkeypatch.setenv("LNT_ENCODERS", f"{tiny_encoder.name}-moved")
    result = lnt.run(changed(spec, encoder=encoder) | {"rules": [], "hyperparameters": {"epochs": 1}})
    assert "encoder" not in result.chosen[0]
    notices = [warning for warning in result.metrics.warnings if "by their spelling alone" in warning]
    assert [reason in notice for notice in notices] == [True] * bool(reason)


def test_unlabeled_sentences_that_are_too_few_to_train_on_are_reported(spec, tmp_path):
    (file := tmp_path / "few.sentences").write_text("we saw Finu")
    result = lnt.run(changed(spec, unlabeled=file) | {"rules": [], "hyperparameters": {"epochs": 1}})
    assert any("did not train on the 3 unlabeled words" in warning for warning in result.metrics.warnings)


def test_the_network_reads_a_curly_apostrophe_as_a_straight_one(spec, tmp_path):
    (file := tmp_path / "short.conll").write_text(visits({"B-LOC": ["n't"], "B-PER": ["nit"]}, 8))
    tagger = lnt.run(changed(spec, dataset=file) | {"rules": [], "hyperparameters": {"epochs": 2}}).model
    straight, curly = (tagger.predict_proba([f"we don{mark}t"]) for mark in "'\u2019")
    np.testing.assert_array_equal(straight, curly)


@pytest.mark.parametrize("number", ["{at}", "{sentence}-{at}", "s{sentence}_{at}", "{start}", "{start}-{end}"])
def test_any_numbering_of_the_tokens_is_an_identifier(number):
    places = [(sentence, at, 50 * sentence + 3 * at) for sentence in range(4) for at in range(1, 4)]
    lines = (
        number.format(sentence=sentence, at=at, start=start, end=start + 2) + f" a{at % 2} O\n" + "\n" * (at == 3)
        for sentence, at, start in places
    )
    table = table_from_file("".join(lines).encode(), "numbered.conll")
    assert [table.profile.columns[f"column_{at}"].identifier for at in (1, 2)] == [True, False]
    assert words_of(table.frame)[:2].to_list() == ["a1", "a0"]


def test_a_column_that_numbers_the_tokens_is_not_taken_for_the_words(spec, tmp_path):
    lines = (f"doc {at} {'ab'[at % 2]} {'OX'[at % 2]}\n" + "\n" * (at == 9) for _ in range(5) for at in range(1, 10))
    (file := tmp_path / "numbered.conll").write_text("".join(lines))
    assert words_of(table_from_file(file.read_bytes(), file.name).frame)[:2].to_list() == ["b", "a"]
    data = {"dataset": file, "validation": None, "test": None, "columns": ["doc", "id", "word", "label"]}
    (tmp_path / "numbered.conll").write_text(file.read_text().replace("1 b", "1 c", 1).replace("2 a", "2 d", 3))
    result = lnt.run(changed(spec, **data, include=["word"]) | {"rules": [], "hyperparameters": {"epochs": 1}})
    assert set(result.metrics.sentences[0].words) <= set("abcd")
    assert "id" not in result.model.columns


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"predicates": {"word": {"terms": ["a"]}}}, "has the name of a column"),
        ({"predicates": {"p": {"pattern": "("}}}, "cannot use the pattern"),
        ({"predicates": {"p": {"terms": ["a"], "column": "wrd"}}}, "did you mean 'word'"),
        ({"predicates": {"p": {}}}, "either 'terms' or 'pattern'"),
        ({"formula": "forall t: label[t-2] == 'O' -> label[t] == 'O'", "rho": "hard"}, "only to the next one"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_by_name(spec, rule, message):
    with pytest.raises(InputError, match=f"rule 'mine'.*{message}"):
        load_experiment(spec | {"rules": [{"name": "mine", "formula": "label[0] == 'O'"} | rule]})


def test_unlabeled_sentences_need_every_column_that_is_read(spec, tmp_path):
    (tmp_path / "train.conll").write_text(corpus(5, seed=0))
    (tmp_path / "more.sentences").write_text("The fox ran.")
    data = {"dataset": tmp_path / "train.conll", "columns": ["word", "pos", "label"]}
    for unlabeled, message in ((tmp_path / "more.sentences", "read word, pos"), (pl.DataFrame({"a": [1]}), "a table")):
        with pytest.raises(InputError, match=f"data.unlabeled: .*{message}"):
            load_experiment({"kind": "logic_layer", "data": data | {"unlabeled": unlabeled}})
