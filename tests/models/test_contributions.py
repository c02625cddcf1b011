import io
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import lnt
from lnt.data.checks.statistics import TrainingStatistics
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.features.text_encoders import Embedding, TfIdf
from lnt.data.rows import read_rows
from lnt.models.conditions import Conditions, TermCondition
from lnt.models.explanation.shapley import shapley_values
from lnt.models.explanation.words import WordsOfText
from lnt.models.loading import read_model
from lnt.models.network import Linear, NetworkModel, logits
from tests.encoders import ANIMALS, FOODS
from tests.support import loans

TYPES = {"income": "number", "debt": "number", "home": "category"}
LOANS = read_rows(loans(100), TYPES)
ODD_TEXTS = ["Great, great film!", "İstanbul ﬁne  ﬁne\tcafé", "这部电影很好看 ok", "a" * 95 + " b", "🙂 ...", "x"]


def random_model(frame, types, hidden, conditions=(), classes=3, options=None):
    featurizer, random = Featurizer.fit(frame, types, options), np.random.default_rng(0)
    sizes = [featurizer.width + len(conditions), *hidden, classes]
    layers = [
        Linear(random.normal(size=(units, inputs)).astype("f"), random.normal(size=units).astype("f"))
        for inputs, units in zip(sizes, sizes[1:], strict=False)  # noqa: RUF007
    ]
    stated = Conditions(conditions, types) if conditions else None
    model = NetworkModel(list("abc")[:classes], featurizer, layers, conditions=stated)
    return model.summarising(TrainingStatistics.of(frame, types), frame)


def amounts(answer):
    return {each["name"]: each["contribution"] for each in answer["contributions"]}


def assert_adds_up(answer):
    logs = {name: np.log(share) for name, share in answer["probabilities"].items()}
    score = logs.pop(answer["label"]) - np.mean(list(logs.values()))
    assert answer["score"] == pytest.approx(score, abs=1e-3)
    assert answer["base_score"] + sum(amounts(answer).values()) == pytest.approx(answer["score"])
    for each in answer["contributions"]:
        if "words" in each:
            assert sum(word["contribution"] for word in each["words"]) == pytest.approx(each["contribution"])


def brute_force(score, players):
    """Each player's gain, as a mean over every order in which the players can join."""
    orders = list(permutations(players))
    gains = {
        player: [
            score({*order[: order.index(player) + 1]}) - score({*order[: order.index(player)]}) for order in orders
        ]
        for player in players
    }
    return {player: np.mean(found) for player, found in gains.items()}


def score_from_features(model, features, label):
    outputs = dict(zip(model.classes, logits(model.layers, features[None])[0], strict=True))
    return outputs.pop(label) - np.mean(list(outputs.values()))


@pytest.mark.parametrize("hidden", [(), (5, 5)])
def test_contributions_are_the_shapley_values_of_columns_and_conditions(hidden):
    model = random_model(LOANS, TYPES, hidden, ["debt / income > 0.5", "debt > income", "debt > 5000"])
    row = LOANS.filter(pl.col("debt") / pl.col("income") > 0.5).head(1)
    (answer,) = read_model(io.BytesIO(model.to_bytes())).predictions(row, explain=True)
    owners = np.array(["income", "debt", "home", "home", "home", "debt / income > 0.5", "debt > income", "debt"])
    own = np.array([*model.featurizer.encode(row)[0], 2, 0, 2])
    average = np.array([*model.featurizer.encode(LOANS).mean(axis=0), 0, 0, 2 * (LOANS["debt"] > 5000).mean()])

    def score(present):
        return score_from_features(model, np.where(np.isin(owners, list(present)), own, average), answer["label"])

    assert amounts(answer) == pytest.approx(brute_force(score, list(dict.fromkeys(owners[:-2].tolist()))), abs=1e-3)
    assert answer["base_score"] == pytest.approx(score(set()), abs=1e-3)
    assert list(map(abs, amounts(answer).values())) == sorted(map(abs, amounts(answer).values()), reverse=True)
    assert_adds_up(answer)


def test_sampled_orders_come_close_to_all_orders():
    parts = np.random.default_rng(0).normal(0, 0.3, (1, 13, 6))

    def score(points):
        return np.tanh(points).sum(axis=2)

    exact, sampled = (shapley_values(score, np.ones((1, 6)), parts, orders) for orders in (1_000, 64))
    assert not np.array_equal(sampled, exact)
    np.testing.assert_allclose(sampled, exact, atol=0.05 * np.abs(exact).max())
    assert sampled.sum() == pytest.approx(exact.sum())


def test_an_explanation_follows_the_decision_and_ignores_the_other_rows():
    model = random_model(LOANS, TYPES, (4,), classes=2)
    cautious = model.with_decision({"positive_class": "a", "threshold": 0.99})
    empty, *answers = cautious.predictions([dict.fromkeys(TYPES), *LOANS.head(20).to_dicts()], explain=True)
    assert empty == {"label": None, "probabilities": {}}
    assert amounts(cautious.predictions(LOANS[7], explain=True)[0]) == pytest.approx(amounts(answers[7]), abs=1e-5)
    for answer in answers:
        assert_adds_up(answer)
    assert model.predictions([], explain=True) == []


@pytest.mark.parametrize("analyzer", ["words", "unspaced_words", "letters"])
def test_the_features_of_a_texts_words_add_up_to_its_own(analyzer):
    encoder = TfIdf.fit(pl.Series("text", ODD_TEXTS), analyzer)
    for text in ODD_TEXTS:
        whole = encoder.encode(pl.Series([text])).toarray()[0]
        np.testing.assert_allclose(WordsOfText(text).features(encoder).sum(axis=0), whole, atol=1e-6)


def test_words_get_the_shapley_values_of_their_ngrams():
    types, frame = {"text": "text"}, pl.DataFrame({"text": ["not good", "good", "not bad"]})
    model = random_model(frame, types, (4,), options=FeatureOptions(letters=False))
    (answer,) = model.predictions([{"text": "Not good unheard"}], explain=True)
    (encoder,) = model.featurizer.encoders
    whole = encoder.encode(pl.Series(["not good"])).toarray()[0]
    shares = {"Not": {"not": 1, " not": 1, "not good": 0.5}, "good": {"good": 1, "not good": 0.5}, "unheard": {}}

    def score(present):
        kept = [sum(shares[word].get(term, 0) for word in present) for term in encoder.terms]
        return score_from_features(model, whole * kept, answer["label"])

    found = {each["word"]: each["contribution"] for each in answer["contributions"][0]["words"]}
    assert found == pytest.approx(brute_force(score, list(shares)), abs=1e-4)


def test_words_add_up_with_an_encoder_conditions_and_other_columns(tiny_encoder):
    texts = [*ODD_TEXTS, " ".join(ANIMALS * 9), f"{FOODS[0]} {ANIMALS[0]}", None]
    frame = pl.DataFrame({"text": texts, "size": np.arange(9.0)})
    food = TermCondition(terms=tuple(FOODS[:2]), column=None, match_case=False, when="true")
    options = FeatureOptions(encoder=tiny_encoder.name)
    model = random_model(frame, {"text": "text", "size": "number"}, (4,), [food], options=options)
    answers = model.predictions(frame, explain=True)
    for answer in answers:
        assert_adds_up(answer)
    assert f"the text has one of {FOODS[0]!r}, {FOODS[1]!r}" in amounts(answers[-2])
    encoder = next(each for each in model.featurizer.encoders if isinstance(each, Embedding))
    for text in texts[:-1]:
        by_word = WordsOfText(text).features(encoder)
        np.testing.assert_allclose(by_word.sum(axis=0), encoder.encode(pl.Series([text]))[0], atol=1e-3)
    assert not sparse.issparse(by_word)
    assert not np.allclose(*by_word, atol=0.01)


def test_columns_are_ranked_by_their_mean_absolute_contribution():
    model = random_model(LOANS, TYPES, (), ["debt / income > 0.5"], classes=2)
    each_row = pl.DataFrame([amounts(answer) for answer in model.predictions(LOANS, explain=True)]).fill_null(0)
    half = pl.col("debt / income > 0.5") / 2
    sizes = each_row.select(pl.col("income", "debt") + half, "home").select(pl.all().abs().sum()).row(0, named=True)
    assert model.importances == pytest.approx(
        {name: size / sum(sizes.values()) for name, size in sizes.items()}, abs=1e-3
    )
    assert list(model.importances) == sorted(sizes, key=sizes.get, reverse=True)
    assert model.rank_columns(LOANS) == model.importances


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "feature_selection", "hyperparameters": {"per_row": True, "epochs": 2}},
        {
            "kind": "logic_layer",
            "rules": [
                {"name": "deep", "formula": "debt > 30000 -> label == 'default'", "rho": 2},
                {"name": "owner", "formula": "home == 'own' -> label == 'repaid'", "rho": 1},
            ],
            "hyperparameters": {"epochs": 2},
        },
    ],
)
def test_every_kind_of_table_model_explains_and_checks(spec):
    tables = {"dataset": loans(80), "validation": loans(30, seed=1), "test": loans(30, seed=2)}
    result = lnt.run(spec | {"data": tables, "seeds": [0]})
    model = read_model(io.BytesIO(result.model.to_bytes()))
    assert model.importances == result.metrics.importances
    assert sum(model.importances.values()) == pytest.approx(1, abs=1e-3)
    for row, answer in zip(LOANS.to_dicts(), model.predictions(LOANS, explain=True), strict=True):
        assert_adds_up(answer)
        if spec["kind"] == "logic_layer":
            sign = 1 if answer["label"] == "default" else -1
            assert amounts(answer).get("deep", 0) == pytest.approx(sign * 2 * (row["debt"] > 30_000), abs=1e-4)
        else:
            assert amounts(answer).keys() == set(answer["selected"])
    with pytest.warns(lnt.InputWarning, match="'OWN' as 'own'"):
        shouted = model.predictions([LOANS.row(0, named=True) | {"home": "OWN"}])
    assert shouted == model.predictions([LOANS.row(0, named=True) | {"home": "own"}])


def test_a_file_of_long_texts_is_explained_though_one_answer_could_not_hold_its_words(tmp_path, monkeypatch):
    monkeypatch.setattr("lnt.limits.CONTRIBUTIONS", 300)
    monkeypatch.setattr("lnt.batch.scoring._BYTES_EXPLAINED_AT_ONCE", 200)
    (frame := pl.DataFrame({"text": ["good film " * 20, "bad film " * 20] * 5})).write_parquet(tmp_path / "a.parquet")
    model = random_model(frame, {"text": "text"}, ())
    assert lnt.predict_file(model, tmp_path / "a.parquet", tmp_path / "out.csv", explain=True) == 10
    answers = pl.read_csv(tmp_path / "out.csv")
    assert (answers["label"].to_list(), answers["words"].null_count()) == (model.predict(frame), 0)
