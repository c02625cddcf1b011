import numpy as np
import polars as pl
import pytest

import lnt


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


def test_unlabeled_texts_teach_the_words_that_no_label_shows_and_a_column_of_noise_costs_nothing():
    alone = run(8, 1_200).metrics.baseline_accuracy
    beside_noise = run(8, 1_200, (pl.int_range(pl.len()).hash(1) % 1_000 / 7).alias("noise")).metrics.baseline_accuracy
    assert alone > 0.93
    assert beside_noise > alone - 0.01


def test_a_text_of_noise_beside_a_table_is_left_out():
    def table(rows, labeled, seed):
        x = np.random.default_rng(seed + 5).normal(size=rows)
        label = pl.when(pl.int_range(rows) < labeled).then(pl.Series(x > 0))
        return topics(rows, rows, seed).with_columns(x=x, label=label)

    data = {"dataset": table(600, 40, 0), "test": table(300, 300, 1), "types": {"text": "text"}}
    result = lnt.run({"data": data, "seeds": [0], "hyperparameters": {"epochs": 8}})
    assert (list(result.model.columns), result.metrics.model_accuracy > 0.93) == (["x"], True)


def test_the_model_knows_listed_terms_that_no_training_text_has(tmp_path):
    rules = [{"terms": [chr(0x4E00 + 2 * word + topic) for word in range(300)], "then": topic} for topic in (0, 1)]
    training = topics(60, 10, 0)
    data = {"dataset": training, "types": {"text": "text"}}
    result = lnt.run({"data": data, "rules": rules, "seeds": [0], "hyperparameters": {"epochs": 6}})
    result.model.save(tmp_path / "model.zip")
    seen = set("".join(training["text"]))
    for topic, rule in enumerate(rules):
        unseen = [{"text": term} for term in rule["terms"] if term not in seen]
        assert set(lnt.load(tmp_path / "model.zip").predict(unseen)) == {str(topic)}


def keyword_texts(classes):
    random = np.random.default_rng(0)
    words = (
        f"k{c}x{random.integers(15)}" if random.random() < 0.3 else f"w{random.integers(200)}"
        for c in np.repeat(classes, 12)
    )
    return pl.DataFrame({"text": [" ".join(row) for row in np.reshape(list(words), (-1, 12))], "label": classes})


def test_classes_that_take_turns_in_the_rows_do_not_spoil_the_probabilities():
    texts = keyword_texts(np.arange(1_500) % 5)
    data = {
        "dataset": texts.with_columns(pl.when(pl.int_range(pl.len()) < 25).then("label")),
        "test": keyword_texts(np.arange(201)[::-1] % 5),
        "encoder": None,
    }
    rules = [{"terms": [f"k{c}x0"], "then": c} for c in range(5)]
    assert lnt.run({"data": data, "rules": rules, "seeds": [0]}).metrics.calibration_error < 0.2


def test_a_rule_that_fires_on_every_text_teaches_nothing():
    data = {"dataset": keyword_texts(np.arange(500) % 2).drop("label"), "classes": ["a", "b"], "encoder": None}
    with pytest.raises(lnt.InputError, match="nothing to learn from"):
        lnt.run({"data": data, "rules": [{"when": "length(text) > 0", "then": "a"}], "seeds": [0]})
