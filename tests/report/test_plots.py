import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from lnt.report.report import Report
from lnt.spec.metrics import ClassFigures, FeatureFigures
from lnt.spec.plot_data import Reading, Symbol
from tests.support import svg_words

AWKWARD = ["$5 to $10", r"\$x$ \frac", "_leading", "<b>&amp;", "信用リスク"]


def words(run, name):
    return svg_words(Report(run).plot(name).encoded("svg"))


def classes(names):
    return [ClassFigures(name=name, precision=None, recall=None, f1=None, support=1) for name in names]


def test_awkward_names_are_drawn_as_written(run):
    run.metrics.classes, run.metrics.confusion = classes([*AWKWARD, "a\x1b[0m\nb"]), np.eye(6, dtype=int).tolist()
    assert {*AWKWARD, "a\ufffd[0m b"} <= set(words(run, "confusion"))
    run.exhibits.plane.labeled = {name: [(0.5, 0.5)] for name in AWKWARD}
    assert set(AWKWARD) <= set(words(run, "model-boundary"))


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", ["rules", "confusion", "model-boundary"])
def test_long_names_stay_inside_the_picture_and_keep_their_ends(run, name):
    plane = run.exhibits.plane
    plane.x.column = plane.y.column = "M" * 256
    for index, own in enumerate([*run.metrics.rules, *run.metrics.classes]):
        own.name = f"{'W' * 250}{index}"
    for line in plane.rules:
        line.rule = "W" * 250 + "9"
    figure = Report(run).plot(name)
    drawn = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
    assert (drawn.min >= 0).all()
    assert (drawn.max <= figure.get_size_inches()).all()
    shortened = [word for word in svg_words(figure.encoded("svg")) if word.startswith("W")]
    assert shortened
    assert all("…" in word and word[-1].isdigit() for word in shortened)


def test_a_confusion_matrix_has_a_row_for_each_true_class(run):
    run.metrics.classes, run.metrics.confusion = classes("abc"), [[3, 1, 0], [0, 2, 0], [0, 0, 0]]
    (axes,) = Report(run).plot("confusion").axes
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert (cells[1.5, 0.5], cells[0.5, 1.5], cells[2.5, 2.5]) == ("25.0%\n1", "0.0%\n0", "no rows")


def test_of_200_classes_the_most_confused_are_shown(run):
    counts = 10 * np.eye(200, dtype=int)
    counts[150, 77] = 30
    run.metrics.classes, run.metrics.confusion = classes(f"c{n}" for n in range(200)), counts.tolist()
    assert {"c150", "c77", "75"} <= set(words(run, "confusion"))
    assert "10 of 200 classes" in Report(run).plots["confusion"].caption


def test_of_2000_rules_the_harmful_one_is_shown(run):
    good, harmful = (next(own for own in run.metrics.rules if own.name == name) for name in ("right", "mistaken"))
    run.metrics.rules = [*(good.model_copy(update={"name": f"r{n}"}) for n in range(1_999)), harmful]
    assert "mistaken" in words(run, "effects")
    assert "12 of 2,000" in Report(run).plots["effects"].caption
    assert "first 200 of 2,000 rules" in Report(run).fragment(str)


def test_an_effects_interval_is_drawn_whole(run):
    run.metrics.rules[0] = run.metrics.rules[0].model_copy(update={"effect_low": -0.9, "effect_high": 0.2})
    (axes,) = Report(run).plot("effects").axes
    assert [-0.9, 0.2] in [list(line.get_xdata()) for line in axes.lines]
    assert axes.get_xlim()[0] < -0.9


def test_an_effect_whose_interval_spans_zero_is_not_written_as_a_number(run):
    effects = {"effect": -0.123, "effect_low": -0.3, "effect_high": 0.2}
    run.metrics.rules = [run.metrics.rules[0].model_copy(update=effects)]
    assert "unclear" in words(run, "effects")
    assert "12.3" not in str(words(run, "effects")) + Report(run).fragment(str)


def test_of_10000_columns_the_selected_and_those_that_rules_dropped_are_shown(run):
    run.exhibits.plane, run.metrics.features = (
        None,
        [
            FeatureFigures(
                name=f"x{n}",
                probability=0.9 * (n == 9_000),
                selected=n == 9_000,
                stability=0,
                baseline_probability=0.8 * (n == 77),
            )
            for n in range(10_000)
        ],
    )
    drawn = words(run, "columns")
    assert [word for word in drawn if word.startswith("x")][:2] == ["x9000", "x77"]
    assert "1 of 10,000 columns are selected" in drawn
    assert "x9000</th>" in Report(run).fragment(str)


def test_each_image_stands_over_the_symbol_that_was_read(run):
    symbols = [
        Symbol(pixels=bytes([shade] * 4), shape=(2, 2, 1), read=read, truth="5")
        for shade, read in [(0, "5"), (255, "3")]
    ]
    run.exhibits.readings = [Reading(symbols={"a": symbols[:1], "b": symbols[1:]}, answer="8", label="10")]
    figure = Report(run).plot("symbols")
    assert [image.get_array().mean() for image in figure.axes[0].images] == [0, 255]
    assert [text.get_text() for text in figure.texts[1:]] == ["✕ 8, not 10", "5", "3≠5"]
