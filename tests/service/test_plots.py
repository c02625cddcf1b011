import io

import pytest
from PIL import Image
from selectolax.lexbor import LexborHTMLParser

import lnt
from tests.support import ENDLESS, QUICK, eventually, svg_words


def finished(service, spec):
    id = service.submit(spec)
    assert service.metrics(id)["status"] == "succeeded"
    return id


@pytest.fixture(scope="module")
def id(service):
    return finished(service, QUICK)


@pytest.fixture(scope="module")
def client(service):
    with lnt.Client(str(service.base_url)) as client:
        yield client


def test_a_listed_plot_is_served_in_both_formats_with_the_experiments_figures(service, id):
    listed = {plot["name"]: plot for plot in service.get(f"/experiments/{id}/plots").json()}
    assert {"verdict", "model-boundary", "rules", "confusion", "learning"} <= listed.keys()
    svg, png = (service.get(listed["accuracy"][format]) for format in ("svg", "png"))
    assert f"{service.metrics(id)['model_accuracy']:.1%}" in svg_words(svg.content)
    assert (svg.headers["content-type"], png.headers["content-type"]) == ("image/svg+xml", "image/png")
    assert Image.open(io.BytesIO(png.content)).width == 840
    assert {"default-src 'none'", "sandbox"} <= set(svg.headers["content-security-policy"].split("; "))


def test_the_api_process_leaves_drawing_to_another(service, id):
    def draws(process):
        return any("matplotlib" in library.path for library in process.memory_maps())

    assert service.get(f"/experiments/{id}/plots/loss.svg").is_success
    assert not draws(service.process)
    (painter,) = filter(draws, service.pool("plots", "general", "small", "large", "labeling"))
    assert not any("torch" in library.path for library in painter.memory_maps())


def test_a_plot_that_cannot_be_drawn_says_why(service, id):
    misspelled, absent = (service.get(f"/experiments/{id}/plots/{name}.svg") for name in ("verdikt", "strength"))
    assert (misspelled.status_code, absent.status_code) == (404, 409)
    assert "did you mean 'verdict'" in misspelled.json()["detail"]
    assert '"diagnostics": ["sensitivity"]' in absent.json()["detail"]
    assert service.get(f"/experiments/{id}/plots/verdict.gif").status_code == 422


def test_a_plot_is_not_sent_twice_nor_after_its_experiment_is_deleted(service):
    id = finished(service, QUICK)
    route = f"/experiments/{id}/plots/verdict.svg"
    known = {"If-None-Match": service.get(route).headers["etag"]}
    assert service.get(route, headers=known).status_code == 304
    service.delete(f"/experiments/{id}")
    assert [service.get(route, headers=headers).status_code for headers in (known, {})] == [404, 404]


def test_curves_grow_while_an_experiment_runs(service):
    id = service.start_training(ENDLESS)
    try:
        first = service.get(f"/experiments/{id}/plots/learning.svg").raise_for_status().content
        eventually(lambda: service.get(f"/experiments/{id}/plots/learning.svg").raise_for_status().content != first)
        assert [plot["name"] for plot in service.get(f"/experiments/{id}/plots").json()] == ["learning", "loss"]
        assert "'running'" in service.get(f"/experiments/{id}/plots/verdict.svg").json()["detail"]
    finally:
        service.delete(f"/experiments/{id}")


def test_the_client_draws_what_the_service_draws(service, client, id):
    served = service.get(f"/experiments/{id}/plots/model-boundary.svg").content
    assert client.report(id).plot("model-boundary").encoded("svg") == served


def test_a_sweep_and_a_comparison_have_plots_and_reports(service, client):
    grid = {"rules": ["multi_good", "multi_bad"], "hyperparameters.rule_strength": [0.5, 4]}
    sweep = client.wait_for_sweep(client.sweep(QUICK, grid))
    cells = svg_words(service.get(f"/sweeps/{sweep.id}/plots/heatmap.svg").content)
    assert {f"{100 * row.validation.model_score:.1f}" for row in sweep.results} <= set(cells)

    best, *_, worst = (row.experiment for row in sweep.results)
    page = LexborHTMLParser(service.get(f"/experiments/{best}/compare/{worst}/report.html").text)
    assert page.css_first("#verdict .lead").text() == client.compare(best, worst).summary
    assert len(page.css("img")) == len(client.comparison_report(best, worst).plots) == 3

    before = service.get(f"/sweeps/{sweep.id}/plots/heatmap.svg").content
    client.delete(best)
    assert service.get(f"/sweeps/{sweep.id}/plots/heatmap.svg").content != before
    assert service.get(f"/experiments/{best}/compare/{worst}/report.html").status_code == 404
