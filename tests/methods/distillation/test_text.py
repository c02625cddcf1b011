import numpy as np
import polars as pl

import lnt
from lnt.data.features.text_encoders import TfIdf


def topics(rows, labeled, seed):
    """Each text has four of its topic's 300 words, so a few labels show hardly any of them."""
    random = np.random.default_rng(seed)
    topic = random.integers(2, size=rows)
    # Each word is one character, so that its letters tell nothing of any other.
    words = 0x4E00 + 2 * random.integers(300, size=(rows, 4)) + topic[:, None]
    frame = pl.DataFrame({"text": [" ".join(map(chr, own)) for own in words], "label": topic})
    return frame.with_columns(pl.when(pl.int_range(rows) < labeled).then("label"))


def run(epochs, rows, columns=()):
    tables = {"dataset": topics(rows, 30, 0).with_columns(columns), "test": topics(300, 300, 1).with_columns(columns)}
    data = tables | {"types": {"text": "text"}}
    return lnt.run({"data": data, "seeds": [0], "hyperparameters": {"epochs": epochs}})


def test_the_baseline_learns_from_unlabeled_texts_the_words_that_no_label_shows():
    assert run(8, 1_200).metrics.baseline_accuracy > 0.93


def test_beside_other_columns_the_default_student_is_not_eager_and_words_are_counted_once(monkeypatch):
    analyzers, encode = [], TfIdf.encode
    monkeypatch.setattr(TfIdf, "encode", lambda own, column: analyzers.append(own.analyzer) or encode(own, column))
    (chosen,) = run(1, 100, (pl.int_range(pl.len()) % 7).alias("day")).chosen
    assert (chosen["eager"], analyzers) == (False, ["words", "letters"])
