import json

import polars as pl
import pytest

from tests.support import loans


@pytest.fixture(scope="module")
def tables(service):
    frames = {
        "good": loans(50, labeled=20),
        "unlabeled": loans(50, labeled=0),
        "one_class": loans(50).with_columns(label=pl.lit("repaid")),
        "narrow": loans(50).drop("debt"),
        "wordy": loans(50).with_columns(debt=pl.lit("lots")),
    }
    return {name: service.upload(frame) for name, frame in frames.items()}


def rule(**fields):
    return {"rules": [{"name": "mine", "when": "debt > 5", "then": "default", **fields}]}


def line(coefficients):
    return {"rules": [{"name": "mine", "coefficients": coefficients, "positive_class": "default"}]}


@pytest.mark.parametrize(
    ("change", "location", "message"),
    [
        (rule(when="debt >"), ["rules", 0, "when"], "rule 'mine': syntax error at position 7"),
        (rule(when="dept > 5"), ["rules", 0, "when"], "no column 'dept'; did you mean 'debt'?"),
        (rule(then="defalt"), ["rules", 0, "then"], "no class 'defalt'; did you mean 'default'?"),
        (rule(when="label == 'repaid'"), ["rules", 0, "when"], "reads the label column"),
        (rule(weight=-1), ["rules", 0, "weight"], "rule 'mine', weight: Input should be greater than or equal to 0"),
        (rule(weight=float("nan")), ["rules", 0, "weight"], "finite number"),
        (rule(then_not="repaid"), ["rules", 0], "either 'then' or 'then_not'"),
        (rule(wieght=2), ["rules", 0, "wieght"], "unknown field"),
        (line([1, 2]), ["rules", 0, "coefficients"], "2 coefficients for 3 features (income, debt, home)"),
        (line({"label": 1}), ["rules", 0, "coefficients"], "reads the label column"),
        (line({"home": 1}), ["rules", 0, "coefficients"], "expected a number"),
        (line({"debt": float("inf")}), ["rules", 0, "coefficients", "debt"], "finite number"),
        ({"rules": "multi_god"}, ["rules"], "did you mean 'multi_good'?"),
        ({"epochs": 3}, ["epochs"], "did you mean 'hyperparameters.epochs'?"),
        ({"seeds": [1, 1]}, ["seeds"], "twice"),
        ({"hyperparameters": {"epochs": 0}}, ["hyperparameters", "epochs"], "hyperparameters.epochs"),
        ({"data": {"dataset": "unlabeled"}}, ["data", "dataset"], "no labeled rows"),
        ({"data": {"dataset": "one_class"}}, ["data", "label"], "every labeled row has the class 'repaid'"),
        ({"data": {"test": "narrow"}}, ["data"], "the test table has no column 'debt'"),
        ({"data": {"test": "wordy"}}, ["data"], "the test table: line 2: column 'debt' must hold numbers"),
        ({"data": {"test": "good"}}, ["data", "test"], "the training table itself"),
        ({"data": {"label": "lable"}}, ["data", "label"], "did you mean 'label'?"),
        ({"data": {"dataset": "train.csv"}}, ["data", "dataset"], "upload the file"),
    ],
)
def test_bad_input_gets_a_422_with_the_place_and_the_fix_and_stores_nothing(service, tables, change, location, message):
    data = {"dataset": "good", **change.get("data", {})}
    body = change | {"name": "refused", "data": {field: tables.get(name, name) for field, name in data.items()}}
    response = service.post("/experiments", content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert response.status_code == 422
    (problem,) = response.json()["detail"]
    assert problem["loc"] == ["body", *location]
    assert message in problem["msg"]
    assert service.get("/experiments", params={"name": "refused"}).json()["items"] == []


def test_json_too_deep_to_send_to_another_process_is_refused(service):
    body = '{"changes": {"name": ' + "[" * 700 + "]" * 700 + "}}"
    response = service.post("/experiments/any/rerun", content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, "nested too deeply" in response.text) == (422, True)


def test_a_large_object_of_unknown_fields_gets_few_errors_and_hides_no_other(service):
    response = service.post("/experiments", json={f"k{at}": 0 for at in range(1_000)} | {"seeds": []})
    assert [problem["loc"][1] for problem in response.json()["detail"]] == ["seeds", *(f"k{at}" for at in range(10))]


@pytest.mark.parametrize(
    ("body", "media_type", "message"),
    [("{", "application/json", "not valid JSON"), ("{}", "application/x-www-form-urlencoded", "Content-Type")],
)
def test_a_body_that_is_not_json_is_explained(service, body, media_type, message):
    response = service.post("/experiments", content=body, headers={"Content-Type": media_type})
    assert (response.status_code, message in response.text) == (422, True)


def test_a_broken_upload_stores_nothing(service):
    before = set(service.home.glob("files/datasets/*"))
    response = service.post("/datasets", files={"file": ("bad.csv", b"a,b\n1,2\n3,4,5\n")})
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body", "file"])
    assert set(service.home.glob("files/datasets/*")) <= before


def test_a_huge_request_is_refused(service):
    response = service.post("/experiments", content=b" " * (5 << 20), headers={"Content-Type": "application/json"})
    assert response.status_code == 413
