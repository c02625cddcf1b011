import math
from itertools import product

import numpy as np
import pytest
from selectolax.lexbor import LexborHTMLParser

from lnt.errors import ConflictError
from lnt.report.report import Report
from lnt.spec.metrics import Figures
from lnt.spec.sweeps import Counts, SweepRecord, SweepRow
from tests.support import svg_words


def swept(grid, accuracy, metric="accuracy"):
    """A point fails where `accuracy` gives None. Its test accuracy is always 1%."""
    rows = [
        SweepRow(
            values=dict(zip(grid, values, strict=True)),
            experiment="id",
            metric=metric,
            status="succeeded" if (score := accuracy(*values)) else "failed",
            model_score=score and 0.01,
            validation=score and Figures(model_score=score),
        )
        for values in product(*grid.values())
    ]
    heading = dict.fromkeys(["name", "created_by", "finished_at"]) | {
        "id": "id",
        "status": "succeeded",
        "created_at": 0,
    }
    return Report(
        SweepRecord(**heading, progress=1, points=len(rows), counts=Counts(), base={}, grid=grid, results=rows)
    )


def test_a_heat_map_shows_the_two_paths_that_matter_most_at_their_best_over_the_rest():
    def accuracy(seed, strength, rules):
        return None if (strength, rules) == (1, "bad") else 0.5 + strength / 10 + 0.2 * (rules == "good") + seed / 1000

    report = swept({"seed": [0, 1], "strength": [2, 1], "rules": ["good", "bad"]}, accuracy)
    (axes,) = report.plot("heatmap").axes
    assert [label.get_text() for label in axes.get_yticklabels() + axes.get_xticklabels()] == ["good", "bad", "1", "2"]
    assert [text.get_text() for text in axes.texts] == ["80.1", "90.1", "✕", "70.1"]
    assert "best over seed" in report.plots["heatmap"].caption


def test_one_path_gives_a_curve_with_a_gap_where_a_point_failed():
    report = swept({"fixed": ["x"], "epochs": [30, 10, 20, 10]}, lambda _, epochs: {10: 0.6, 30: 0.8}.get(epochs))
    assert list(report.plots) == ["curve-2"]
    (line,) = report.plot("curve-2").axes[0].lines
    np.testing.assert_equal(line.get_ydata(), [0.6, math.nan, 0.8])
    (failed_last,) = swept({"rate": [1, 2]}, {1: 0.6}.get).plot("curve-1").axes
    assert failed_last.get_xlim()[1] > max(failed_last.get_xticks()), "the last label is cut off"
    with pytest.raises(ConflictError, match="two paths"):
        report.plot("heatmap")


def test_values_that_are_not_numbers_get_a_row_each():
    lists = [[{"name": "r", "weight": weight}] for weight in (1, 2)]
    report = swept({"rules": [*lists, None, True]}, lambda rules: 0.75 if rules else None)
    assert svg_words(report.plot("curve-1").encoded("svg"))[-8:] == [
        "r #1",
        "75.0%",
        "r #2",
        "75.0%",
        "null",
        "unknown",
        "true",
        "75.0%",
    ]


def test_the_largest_grid_keeps_every_number_and_the_best_names():
    grid = {"rate": np.logspace(-4, 0, 100).tolist(), "rules": [f"set {n}" for n in range(50)]}
    report = swept(grid, lambda rate, rules: 0.1 + rate / 4 + int(rules[4:]) / 100)
    cells, _scale = report.plot("heatmap").axes
    assert cells.collections[0].get_array().shape == (12, 100)
    assert [label.get_text() for label in cells.get_yticklabels()] == grid["rules"][-12:]
    assert "best 12 of 50" in report.plots["heatmap"].caption
    assert report.plot("curve-1").axes[0].get_xscale() == "log"


@pytest.mark.parametrize(("grid", "accuracy"), [({"a": [1, 2], "b": [1, 2]}, None), ({"a": [1]}, 0.5)])
def test_a_sweep_with_no_result_or_one_point_has_no_plots(grid, accuracy):
    report = swept(grid, lambda *_: accuracy)
    assert (report.plots, report.fragment(str)) == ({}, "")
    assert "Points" in report.html()


def test_the_best_log_loss_is_the_lowest():
    report = swept({"a": [1, 2], "b": [1, 2]}, lambda a, b: a + b / 10, "log_loss")
    assert report.plots["heatmap"].alt == "Validation log loss runs from 2.200 to 1.100, where a is 1 and b is 1."
    headings, cells, *_ = (line.css("th, td") for line in LexborHTMLParser(report.html()).css("tr"))
    shown = {heading.text(): cell.text() for heading, cell in zip(headings, cells, strict=True)}
    assert (shown["Validation log loss"], shown["Model"]) == ("1.100", "0.010")
