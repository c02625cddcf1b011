import base64
import subprocess
import sys

import matplotlib
import pytest
from selectolax.lexbor import LexborHTMLParser

from lnt.errors import ConflictError
from lnt.report.report import Report
from lnt.spec.metrics import Metrics
from lnt.spec.plot_data import PlotData
from tests.support import svg_words


def fragment(documents):
    return LexborHTMLParser(Report(documents).fragment(str))


def test_a_saved_report_holds_every_plot_and_needs_nothing_else(result, tmp_path):
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots/columns.svg").write_bytes(result.plot("loss").encoded("svg"))
    (tmp_path / "plots/symbols.svg").write_text("the user's own")
    page = LexborHTMLParser(result.save(tmp_path).read_text("utf-8"))
    files = {path.stem: path.read_bytes() for path in (tmp_path / "plots").iterdir()}
    assert files.pop("symbols") == b"the user's own"
    assert files.keys() == result.report.plots.keys()
    embedded = {
        base64.b64decode(image.attributes["src"].removeprefix("data:image/svg+xml;base64,"))
        for image in page.css("img")
    }
    assert embedded == set(files.values())
    assert all(
        image.attributes["alt"] and svg_words(files[name]) for image, name in zip(page.css("img"), files, strict=True)
    )
    assert not page.css("script, link, [href]")
    assert "url(" not in page.css_first("style").text()
    heading, lead = (page.css_first(f"#verdict {part}").text().lower() for part in ("h2", ".lead"))
    assert result.metrics.verdict.summary.lower().endswith(f"{heading}: {lead}")


def test_the_harmful_rule_comes_first_and_an_unknown_figure_is_not_zero(run):
    rows = [[cell.text().split() for cell in row.css("th, td")] for row in fragment(run).css("#rules tbody tr")]
    assert rows[0][0][:2] == ["mistaken", "harmful"]
    by_name = {name: (" ".join(rest), accuracy) for (name, *rest), (accuracy,), *_ in rows}
    assert by_name["idle"][1] == "\u2013"
    assert by_name["diagonal"][0].endswith("x1 - x2 > 0 → 1")
    words = svg_words(Report(run).plot("rules").encoded("svg"))
    assert words[words.index("idle") + 1] == "unknown"


def test_each_rule_shows_its_lift_with_an_interval(run):
    rule = next(rule for rule in run.metrics.rules if rule.name == "mistaken")
    assert (
        f"{rule.lift:.2f}\u00d7{rule.lift_low:.2f} to {rule.lift_high:.2f}"
        in fragment(run).css_first("#rules tbody tr").text()
    )
    assert f"{rule.lift:.2f}\u00d7" in svg_words(Report(run).plot("lift").encoded("svg"))


def test_each_accuracy_has_its_interval(run):
    shown = {
        tile.css_first("dt").text(): tile.css_first("small").text() for tile in fragment(run).css("#figures > div")
    }
    bounds = run.metrics.intervals["teacher_accuracy"]
    assert shown.keys() == {"Model's macro-F1", "Baseline's macro-F1", "Teacher: accuracy", "Rules: accuracy"}
    assert shown["Teacher: accuracy"] == f"{bounds.low:.1%} to {bounds.high:.1%}"


def test_absent_sensitivity_curves_are_explained(run):
    run.metrics.sensitivity = None
    assert "the diagnostic sensitivity" in fragment(run).css_first("#sensitivity").text()


@pytest.mark.parametrize("status", ["running", "failed", "cancelled"])
def test_an_experiment_without_a_result_shows_its_curves_so_far(run, status):
    run.metrics, run.exhibits = Metrics(status=status), PlotData()
    assert [section.attributes["id"] for section in fragment(run).css("section")] == ["curves"]
    with pytest.raises(ConflictError, match=status):
        Report(run).plot("confusion")
    run.history = []
    assert Report(run).fragment(str) == ""


def test_markup_in_users_text_stays_text(run):
    text = '"><script>alert(1)</script>'
    run.spec.name = run.spec.rules[0].when = run.metrics.classes[0].name = run.metrics.rules[1].name = text
    run.metrics.warnings, run.metrics.disagreements[0].cells = [text], {text: text}
    page = fragment(run)
    assert not page.css("script")
    assert page.text().count(text) == 6
    assert any(text in image.attributes["alt"] for image in page.css("img"))


def test_drawing_neither_heeds_nor_changes_the_users_settings(result):
    plain = result.plot("loss").encoded("svg")
    with matplotlib.rc_context({"figure.facecolor": "black", "font.size": 30, "svg.fonttype": "path"}):
        before = matplotlib.rcParams.copy()
        assert result.plot("loss").encoded("svg") == plain
        assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_matplotlib_is_imported_only_to_draw_and_pyplot_never(run):
    script = """
import sys
from lnt.report.report import ExperimentDocuments, Report
report = Report(ExperimentDocuments.model_validate_json(sys.stdin.buffer.read()))
assert report.fragment(str) and "matplotlib" not in sys.modules
assert report.plot("loss").encoded("png") and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], input=run.model_dump_json().encode(), check=True)
