from datetime import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from lnt.data.features.featurizer import Featurizer
from lnt.data.features.text_encoders import TfIdf

TEXTS = ["the cat sat on the mat", "a dog sat", "the dog and the cat ran away", "éclair a day"]


def test_numbers_are_standard_scores_and_a_missing_cell_is_marked():
    frame = pl.DataFrame({"x": [1.0, 3.0, None]})
    assert Featurizer.fit(frame, {"x": "number"}).encode(frame).tolist() == [[-1, 0], [1, 0], [0, 1]]


def test_a_constant_column_and_a_wild_cell_stay_finite():
    featurizer = Featurizer.fit(pl.DataFrame({"x": [5.0, 5.0], "y": [0.0, 2.0]}), {"x": "number", "y": "number"})
    assert featurizer.encode(pl.DataFrame({"x": [9.0], "y": [1e300]})).tolist() == [[0, 8]]


def test_an_unseen_category_sets_no_feature():
    featurizer = Featurizer.fit(pl.DataFrame({"x": ["a", "a", "b"]}), {"x": "category"})
    assert featurizer.encode(pl.DataFrame({"x": ["b", "new", None]})).tolist() == [[0, 1], [0, 0], [0, 0]]


def test_sparse_and_dense_blocks_stand_side_by_side(monkeypatch):
    monkeypatch.setattr("lnt.data.features.encoders._DENSE_LEVELS", 1)
    types = {"x": "number", "kind": "category", "y": "number"}
    featurizer = Featurizer.fit(pl.DataFrame({"x": [1.0, 3.0], "kind": ["a", "b"], "y": [0.0, 2.0]}), types)
    rows = pl.DataFrame({"x": [2.0, 2.0, 1.0], "kind": ["b", "new", "a"], "y": [3.0, 1.0, 1.0]})
    assert featurizer.encode(rows).toarray().tolist() == [[0, 0, 1, 2], [0, 0, 0, 0], [-1, 1, 0, 0]]


def test_dates_a_week_apart_share_their_place_in_the_week():
    frame = pl.DataFrame({"x": [datetime(2024, 1, day) for day in (1, 8, 4)]})
    week = Featurizer.fit(frame, {"x": "date"}).encode(frame)[:, [2, 4]]
    assert np.allclose(week[0], week[1], atol=1e-5)
    assert not np.allclose(week[0], week[2], atol=0.1)


@pytest.mark.parametrize("at_once", [10, 10_000])
def test_character_ngrams_match_scikit_learn(at_once, monkeypatch):
    monkeypatch.setattr("lnt.data.features.ngrams._TERMS_AT_ONCE", at_once)
    ours = TfIdf.fit(pl.Series("x", TEXTS), "letters")
    theirs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True).fit(TEXTS)
    order = [theirs.vocabulary_[term] for term in ours.terms]
    assert len(order) == len(theirs.vocabulary_)
    assert np.allclose(ours.encode(pl.Series(TEXTS)).toarray(), theirs.transform(TEXTS).toarray()[:, order], atol=1e-4)


def test_word_pairs_never_span_two_texts():
    terms = TfIdf.fit(pl.Series("x", ["Big cat", None, "dog!"]), "words").terms
    assert set(terms) == {"big", "cat", "dog", "!", " big", "big cat", " dog", "dog !"}


def test_a_word_keeps_its_combining_marks_and_loses_its_typography():
    terms = TfIdf.fit(pl.Series("x", ["हिन्दी", "\ufb01NE"]), "words").terms
    assert {term.strip() for term in terms} == {"हिन्दी", "fine"}


def test_a_featurizer_survives_json():
    frame = pl.DataFrame({"text": TEXTS, "kind": list("abab"), "size": [1.0, 2.0, None, 4.0]})
    fitted = Featurizer.fit(frame, {"text": "text", "kind": "category", "size": "number"})
    reloaded = Featurizer.model_validate_json(fitted.model_dump_json())
    assert (reloaded.encode(frame) != fitted.encode(frame)).nnz == 0


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_standard_scores_do_not_depend_on_the_unit(unit):
    frame = pl.DataFrame({"x": [unit, 3 * unit]})
    assert Featurizer.fit(frame, {"x": "number"}).encode(frame).tolist() == [[-1], [1]]


def test_a_constant_that_floats_cannot_add_exactly_is_still_no_feature():
    featurizer = Featurizer.fit(pl.DataFrame({"x": [0.1] * 3}), {"x": "number"})
    assert featurizer.encode(pl.DataFrame({"x": [0.1, 0.2]})).tolist() == [[0], [0]]


@pytest.mark.parametrize("columns", [["size", "kind"], ["size", "text", "kind"]])
def test_a_table_encoded_in_parts_equals_one_encoded_whole(columns, monkeypatch):
    frame = pl.DataFrame({"text": [*TEXTS, None], "kind": list("ababc"), "size": [1.0, 2.0, None, 4.0, 0.0]})
    types = {"text": "text", "kind": "category", "size": "number"}
    featurizer = Featurizer.fit(frame, {name: types[name] for name in columns})
    whole = featurizer.encode(frame)
    monkeypatch.setattr("lnt.data.features.featurizer._ROWS_AT_ONCE", 2)
    assert np.allclose(abs(featurizer.encode(frame) - whole).max(), 0, atol=1e-6)


@pytest.mark.parametrize("wild", [[999_999], [-9_999, 999_999] * 10])
def test_a_wild_value_does_not_flatten_the_scores_of_the_others(wild):
    ages = np.arange(18.0, 90)
    frame = pl.DataFrame({"x": [*ages, *wild]})
    scores = Featurizer.fit(frame, {"x": "number"}).encode(frame)[:, 0]
    assert scores == pytest.approx([*(ages - ages.mean()) / ages.std(), *8 * np.sign(wild)], abs=1e-6)


def test_a_long_tail_is_not_taken_for_wild_values():
    values = np.random.default_rng(0).lognormal(sigma=2, size=2_000) * (np.arange(2_000) % 10 == 0)
    (scaled,) = Featurizer.fit(pl.DataFrame({"x": values}), {"x": "number"}).encoders
    assert scaled.deviation == pytest.approx(values.std())


def test_sentences_without_spaces_share_the_features_of_their_common_words():
    encoder = TfIdf.fit(pl.Series("text", ["这个产品很好", "服务很差"]), "words")
    found = encoder.encode(pl.Series(["电影很好"])).indices
    assert {encoder.terms[index] for index in found} == {"很", "好", "很 好"}


def test_a_stored_encoder_and_one_for_spaced_text_keep_whole_runs_of_letters_as_words():
    stored = TfIdf(column="text", analyzer="words", terms=["服务很差", "很"], idf=[1, 1])
    assert stored.encode(pl.Series(["服务很差"])).toarray().tolist() == [[1, 0]]
    assert "ありがとう" in TfIdf.fit(pl.Series("text", TEXTS * 50 + ["ありがとう"] * 2), "words").terms
