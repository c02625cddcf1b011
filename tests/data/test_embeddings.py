from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import lnt
from lnt.data.features import embeddings

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ANIMALS, FOODS = (
    ["dog", "cat", "horse", "tiger", "rabbit", "wolf"],
    ["pizza", "bread", "soup", "pasta", "cake", "salad"],
)


def sentences(words):
    texts = [f"this is about the {word}" for word in words]
    return pl.DataFrame({"text": texts, "label": ["animal" if word in ANIMALS else "food" for word in words]})


def test_an_encoder_that_the_operator_does_not_list_is_refused(monkeypatch):
    monkeypatch.setenv("LNT_ENCODERS", "another/model")
    with pytest.raises(lnt.InputError, match=r"not allowed here; LNT_ENCODERS lists \['another/model'\]"):
        lnt.run({"data": {"dataset": sentences(ANIMALS + FOODS), "encoder": MINILM}})


@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="the optional `text` extra is not installed")
@pytest.mark.filterwarnings("ignore")
def test_embeddings_know_unseen_words_and_are_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("LNT_HOME", str(tmp_path))
    test = sentences(ANIMALS[4:] + FOODS[4:])
    data = {"dataset": sentences(ANIMALS[:4] + FOODS[:4]), "test": test, "encoder": MINILM}
    result = lnt.run({"data": data, "seeds": [0], "hyperparameters": {"epochs": 5}})
    assert result.metrics.model_accuracy == 1
    result.model.save(tmp_path / "model.zip")
    embeddings._model.cache_clear()
    assert np.array_equal(lnt.load(tmp_path / "model.zip").predict(test), test["label"])
    assert embeddings._model.cache_info().misses == 0


def test_the_cache_forgets_its_oldest_vectors(tmp_path, monkeypatch):
    computed = []

    def encode(texts, **_):
        computed.extend(texts)
        return np.array([[len(text)] for text in texts])

    monkeypatch.setenv("LNT_HOME", str(tmp_path))
    monkeypatch.setattr(embeddings, "check_encoder", lambda _: None)
    monkeypatch.setattr(embeddings, "_model", lambda _: SimpleNamespace(encode=encode))
    monkeypatch.setattr(embeddings, "_MOST_CACHED", 2)
    for _ in range(2):
        assert embeddings.embed(MINILM, ["a", "bb", "ccc"]).tolist() == [[1], [2], [3]]
    assert computed == ["a", "bb", "ccc", "a"]
