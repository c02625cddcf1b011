"""What needs no browser to be seen."""

import csv
import html

import polars as pl
import pytest

from lnt.spec.experiment import EXPERIMENT
from tests.listed import fill
from tests.service.web.reading import read
from tests.support import QUICK, Service, loans, opened_store


def test_empty_lists_say_what_to_do_and_a_long_one_is_paged_sorted_and_downloaded_whole(tmp_path):
    with opened_store(home=tmp_path) as store, Service(tmp_path, workers=0) as service:
        for things in ("tables", "experiments", "sweeps"):
            empty = read(service, f"/ui/{things}").css_first(".empty")
            assert empty.css_first("h2").text() == f"No {things} yet"
            assert service.get(empty.css_first("a").attributes["href"]).is_success
        fill(store, 1_200)
        helped = read(service, "/ui/experiments?result=helped&kind=distill")
        first = read(service, "/ui/experiments" + helped.css_first('a:lexbor-contains("Gain")').attributes["href"])
        second = read(service, "/ui/experiments" + first.css_first("[rel=next]").attributes["href"])
        shown = [box.attributes["value"] for page in (first, second) for box in page.css("[name=id]")]
        expected = service.get("/experiments?outcome=helped&kind=distill&sort=-gain&limit=100").json()["items"]
        assert shown == [one["id"] for one in expected]
        assert len(read(service, "/ui/experiments?result=failed&kind=solver_layer").css("[name=id]")) == 1
        assert len(list(csv.DictReader(service.get("/ui/experiments.csv").text.splitlines()))) == 1_200
        assert (
            read(service, "/ui/experiments?search=absent&result=&kind=").css_first("h2").text()
            == "No experiment matches"
        )


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/ui/nowhere", 404, "no page has this address"),
        ("/ui/experiments/absent", 404, "no experiment 'absent'"),
        ("/ui/rules?dataset=absent", 404, "no dataset 'absent'"),
        ("/ui/formulas?kind=logic_layer&dataset=absent", 404, "no dataset 'absent'"),
        ("/ui/new?kind=swep", 404, "did you mean 'sweep'?"),
        ("/ui/experiments?sort=luck", 422, "sort: "),
        ("/ui/experiments?cursor=1", 422, "cursor: "),
        ("/ui/compare?id=one", 422, "tick two in the list"),
        ("/ui/assets/pages.py", 422, "name: "),
    ],
)
def test_an_error_is_a_page_that_gives_the_cause_and_a_way_on(service, address, status, cause):
    main = read(service, address, status).css_first("main")
    assert cause in main.text()
    assert main.css_first('a[href="/"]')


def test_columns_that_cannot_be_used_come_back_as_chosen_with_the_cause(service):
    dataset = service.upload(loans(20))
    page = read(service, f"/ui/rules?dataset={dataset}&label=home&ignore=income&ignore=debt&ignore=label", 422)
    assert "no column is left to learn from" in page.css_first("#choices .problem").text()
    assert page.css_first("#label [selected]").text() == "home"
    assert [box.attributes["value"] for box in page.css("[checked]")] == ["income", "debt", "label"]


@pytest.mark.parametrize(("query", "time"), [("time=income", '"income"'), ("random_folds=true", "false")])
def test_the_tables_page_chooses_how_rows_are_ordered_in_time(service, query, time):
    dataset = service.upload(loans(20))
    name, _, value = query.partition("=")
    control = read(service, f"/ui/tables/{dataset}?{query}").css_first(
        f"[name={name}] [selected], [name={name}][checked]"
    )
    assert control.attributes["value"] == value
    assert f'"time": {time}' in html.unescape(service.get(f"/ui/rules?dataset={dataset}&{query}").text)


def test_a_failed_run_gives_its_cause_and_has_no_model_to_ask(service):
    id = service.submit(QUICK | {"hyperparameters": QUICK["hyperparameters"] | {"learning_rate": 1e30}})
    error = service.metrics(id)["error"]
    ending = read(service, f"/ui/experiments/{id}").css_first("#ending")
    assert error in ending.text()
    assert ending.css_first(f'a[href="/ui/experiments/{id}/rerun"]')
    read(service, f"/ui/experiments/{id}/predict", 409)


@pytest.mark.parametrize("kind", ["feature_selection", "logic_layer", "solver_layer"])
def test_each_kind_begins_from_a_request_of_the_right_shape(service, kind):
    link = read(service, f"/ui/formulas?kind={kind}").css_first('a:lexbor-contains("Start from JSON")')
    assert EXPERIMENT.validate_json(read(service, link.attributes["href"]).css_first("textarea").text()).kind == kind


def test_a_wide_table_shows_its_first_columns_and_offers_a_label_from_beyond_them(service):
    wide = pl.DataFrame({f"c{at}": [at, 1, 2] for at in range(210)} | {"fate": ["yes", "no", None]})
    page = read(service, f"/ui/tables/{service.upload(wide)}")
    assert len(page.css("[data-column]")) == 200
    label = page.css_first("#label [selected]")
    assert (label.text(), label.attributes["data-classes"][:15]) == ("fate", "2 labeled rows:")


def test_the_examples_of_formulas_use_the_labels_own_name(service):
    dataset = service.upload(loans(20).rename({"label": "its fate"}))
    page = read(service, f"/ui/formulas?kind=logic_layer&dataset={dataset}&label=its fate")
    assert ["-> `its fate` " in example.text() for example in page.css(".phrases code")] == [True] * 3


def test_the_pages_are_no_part_of_the_apis_schema(service):
    assert not [path for path in service.get("/openapi.json").json()["paths"] if path == "/" or "/ui/" in path]


@pytest.mark.parametrize(
    ("sentence", "names"),
    [
        ("The DT B-NP\ncat NN I-NP\n", ["word", "pos", "label"]),
        ("1 The DT B-NP\n2 cat NN I-NP\n", ["column_1", "word", "pos", "label"]),
        ("1 The B-NP\n2 cat I-NP\n", ["column_1", "word", "label"]),
    ],
)
def test_a_column_that_numbers_the_words_is_not_offered_as_the_words(service, sentence, names):
    id = service.post("/datasets", files={"file": ("a.conll", "\n".join([sentence] * 4))}).json()["id"]
    fields = read(service, f"/ui/formulas?kind=logic_layer&dataset={id}").css("[data-named] input[required]")
    assert [field.attributes["value"] for field in fields] == names
