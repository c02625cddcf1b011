import multiprocessing
import threading

import numpy as np
import polars as pl
import pytest

from lnt.data.features import embeddings
from lnt.data.features.embeddings import embed
from lnt.data.features.text_encoders import NamedEmbedding
from lnt.data.pretrained.sentence_encoder import SentenceEncoder
from tests.encoders import ANIMALS, ENGLISH, FOODS, WIDTH, WINDOW

TEXTS = ["", "的", *(" ".join(ENGLISH[start : 2 * start + 1]) for start in range(12))]
FULL_WINDOW = " ".join((ANIMALS * 2)[: WINDOW - 2])


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.fixture
def computed(monkeypatch):
    texts, compute = [], SentenceEncoder.embed
    monkeypatch.setattr(SentenceEncoder, "embed", lambda self, text: texts.append(text) or compute(self, text))
    return texts


def test_vectors_are_close_to_those_of_torch(tiny_encoder):
    expected = [unit(tiny_encoder.pooled(text)) for text in TEXTS]
    assert np.allclose(embed(tiny_encoder.name, TEXTS), expected, atol=0.01)


def test_a_vector_does_not_depend_on_the_other_texts(tiny_encoder):
    alone = [embed(tiny_encoder.name, [text])[0] for text in TEXTS]
    assert np.array_equal(embed(tiny_encoder.name, TEXTS), alone)


def test_a_long_text_gets_the_mean_of_its_parts(tiny_encoder):
    second = " ".join((FOODS * 2)[: WINDOW - 2])
    expected = unit(tiny_encoder.pooled(FULL_WINDOW) + tiny_encoder.pooled(second))
    assert np.allclose(embed(tiny_encoder.name, [f"{FULL_WINDOW} {second}"])[0], expected, atol=0.01)


def test_a_model_that_only_names_its_encoder_keeps_full_precision_and_cuts_long_texts(tiny_encoder):
    stored = NamedEmbedding(column="text", encoder=tiny_encoder.name, mean=[0.25] * WIDTH, scale=2)
    expected = 2 * (unit(tiny_encoder.pooled(FULL_WINDOW)) - 0.25)
    assert np.allclose(stored.encode(pl.Series([f"{FULL_WINDOW} pizza bread"])), expected, atol=1e-6)


def test_the_cache_keeps_the_newest_vectors(tiny_encoder, computed, monkeypatch):
    monkeypatch.setattr(embeddings, "_MOST_CACHED", len(TEXTS) - 2)
    first = embed(tiny_encoder.name, TEXTS)
    computed.clear()
    assert np.array_equal(embed(tiny_encoder.name, TEXTS), first)
    assert sorted(computed) == TEXTS[:2]


@pytest.mark.parametrize("obstacle", ["home", "home/embeddings.db"])
def test_an_unusable_cache_stops_nothing(tiny_encoder, tmp_path, obstacle):
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_text("neither a folder nor a database")
    assert np.array_equal(embed(tiny_encoder.name, TEXTS)[3], embed(tiny_encoder.name, TEXTS[3:4])[0])


def test_progress_is_reported(tiny_encoder, monkeypatch):
    monkeypatch.setattr(embeddings, "_AT_ONCE", len(TEXTS) // 2)
    embed(tiny_encoder.name, TEXTS, (reports := []).append)
    assert reports == [0.5, 1]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_a_process_can_fork_after_embedding(tiny_encoder):
    threads = threading.active_count()
    embed(tiny_encoder.name, TEXTS)
    assert threading.active_count() <= threads
    new = [f"the {text}" for text in TEXTS]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_child = pool.apply_async(embed, (tiny_encoder.name, new)).get(timeout=30)
    assert np.array_equal(in_child[3], embed(tiny_encoder.name, new[3:4])[0])
