import numpy as np
import polars as pl
import pytest
from selectolax.lexbor import LexborHTMLParser
from sklearn.metrics import f1_score

import lnt
from lnt.evaluation.predictions import Output, Predictions
from lnt.evaluation.slices import slice_figures
from lnt_service.cli import reports
from tests.support import QUICK, loans

SLICES = {"south": "region == 'south'", "north": "region == 'north'", "nobody": "x > 9", "few": "x > 0.99"}


def shops(rows, seed):
    """The class follows the sign of x, except in the south, where it is always `no`."""
    random = np.random.default_rng(seed)
    x, south = random.uniform(-1, 1, rows), random.random(rows) < 0.15
    return pl.DataFrame(
        {"x": x, "region": np.where(south, "south", "north"), "label": np.where((x > 0) & ~south, "yes", "no")}
    )


@pytest.fixture(scope="module")
def result():
    """The labels are nearly all `no`, so the baseline suits the south, and the rule suits everywhere else."""
    test = shops(600, seed=1)
    labeled = pl.DataFrame(
        {"x": np.linspace(-1, 1, 20), "region": "north", "label": ["no"] * 9 + ["yes"] + ["no"] * 10}
    )
    dataset = pl.concat([labeled, shops(200, seed=0).with_columns(label=None)], how="vertical_relaxed")
    spec = {
        "data": {"dataset": dataset, "validation": shops(100, seed=2), "test": test, "ignore": ["region"]},
        "rules": [{"coefficients": {"x": 5}, "positive_class": "yes"}],
        "hyperparameters": {"teacher": "fixed", "epochs": 20, "ramp_up_epochs": 1, "rule_strength": 5},
        "slices": SLICES,
        "metric": "accuracy",
        "seeds": [0],
    }
    return lnt.run(spec), test


def test_a_slice_that_is_hurt_is_named_beside_a_verdict_of_helped(result):
    run, test = result
    south, north, nobody, few = run.metrics.slices
    rows = test.filter(region="south")
    assert south.rows == len(rows) == 600 - north.rows
    assert south.model_score == pytest.approx(np.mean(np.array(run.model.predict(rows)) == rows["label"].to_numpy()))
    assert south.low < south.gain == pytest.approx(south.model_score - south.baseline_score)
    assert (run.metrics.verdict.outcome, south.outcome, north.outcome) == ("helped", "hurt", "helped")
    assert "The rules hurt the slice 'south'" in run.metrics.verdict.summary
    assert (nobody.rows, few.rows) == (0, (test["x"] > 0.99).sum())
    assert {one[field] for one in (nobody, few) for field in ("model_score", "gain", "low", "outcome")} == {None}


def test_the_report_and_the_commands_show_each_slice(result, capsys):
    run, _ = result
    south, page = run.metrics.slices[0], LexborHTMLParser(run.report.fragment(str))
    rows = [[cell.text().split()[0] for cell in row.css("th, td")] for row in page.css("#slices tbody tr")]
    assert rows[0][:3] == ["south", str(south.rows), f"{south.model_score:.1%}"]
    assert rows[2] == ["nobody", "0", *"\u2013" * 4]
    assert "hurt the slice 'south'" in page.css_first("#verdict").text()
    reports.metrics(run.metrics)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [(line[:3], line[-1]) for line in lines if line[:1] == ["south"]] == [(rows[0][:3], "hurt")]


def test_a_slice_of_one_class_is_scored_on_that_class_or_not_at_all():
    labels, model = np.zeros(100, np.int64), (np.arange(100) < 2).astype(np.int64)
    outputs = {
        "model": Output(model, np.log([0.9 - 0.8 * model, 0.1 + 0.8 * model])),
        "baseline": Output(labels, np.zeros((2, 100))),
    }
    seeds, members = [Predictions("ab", np.arange(100), labels, np.arange(100), outputs)], {"all": np.ones(100, bool)}
    (in_f1,), (in_auc,) = (slice_figures(metric, seeds, members) for metric in ("macro_f1", "roc_auc"))
    assert (in_f1.model_score, in_f1.outcome) == (pytest.approx(f1_score(labels, model, pos_label=0)), "inconclusive")
    assert (in_auc.rows, in_auc.model_score, in_auc.gain) == (100, None, None)


@pytest.mark.parametrize("kind", ["distill", "feature_selection", "logic_layer"])
def test_every_kind_on_a_table_scores_slices_out_of_fold(kind):
    table = loans(60)
    spec = {
        "kind": kind,
        "data": {"dataset": table, "ignore": ["home"]},
        "seeds": [0],
        "hyperparameters": {"epochs": 1},
    }
    metrics = lnt.run(spec | {"slices": {"all": "true", "owners": "home == 'own'", "typo": "home == 'onw'"}}).metrics
    everyone, owners, typo = metrics.slices
    assert (everyone.model_score, everyone.low) == pytest.approx((metrics.model_score, metrics.verdict.low))
    assert (owners.rows, typo.rows) == ((table["home"] == "own").sum(), 0)
    assert any(warning.startswith("Slice 'typo'") for warning in metrics.warnings)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("x3 > 0", "no column 'x3'"),
        ("x1 >", "syntax"),
        ("", "syntax"),
        ("x1 + 1", "condition"),
        ("label == 1", "label"),
    ],
)
def test_a_slice_that_does_not_fit_is_refused_by_name(service, condition, cause):
    answer = service.post("/experiments", json={"slices": {"fine": "x1 > 0", "odd": condition}})
    assert answer.status_code == 422
    assert "slice 'odd'" in answer.text
    assert cause in answer.text


def test_the_page_of_an_experiment_lists_its_slices(service):
    id = service.submit(QUICK | {"slices": {"<b>left</b>": "x1 < 0"}})
    (left,) = service.metrics(id)["slices"]
    row = LexborHTMLParser(service.get(f"/ui/experiments/{id}").text).css_first("#slices tbody tr")
    assert row.text(separator=" ").split()[:6] == [
        "<b>left</b>",
        "x1",
        "<",
        "0",
        str(left["rows"]),
        f"{left['model_score']:.1%}",
    ]


def test_a_tagger_takes_no_slices(tmp_path):
    (tmp_path / "words.conll").write_text("a B-X\nb O\n\nc O\nd B-X\n\n" * 10)
    data = {"dataset": tmp_path / "words.conll", "columns": ["word", "label"]}
    with pytest.raises(lnt.InputError, match="a tagger or a solver layer takes none"):
        lnt.run({"kind": "logic_layer", "data": data, "slices": {"short": "word == 'a'"}})
