import csv
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import onnx
import pytest

import lnt
from lnt.settings import Settings
from lnt_service.cli import admin, main
from tests.support import ENDLESS, QUICK, free_port, loans

RULES = """
- name: "[bold]stretched\\e[2J"
  when: debt / income > 0.6
  then: default
- name: light
  when: debt / income < 0.3
  then: repaid
"""
SPEC = """
name: loans
data: {dataset: train.csv, test: test.csv}
rules: rules.yaml
seeds: [0]
hyperparameters: {teacher: fixed, epochs: 5, learning_rate: 1e-2}
"""


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def shell(service, tmp_path, monkeypatch, capsys):
    """Runs `lnt` in a folder that holds two tables, rules and a spec."""
    loans(200, labeled=40).write_csv(tmp_path / "train.csv")
    loans(60, seed=1).write_csv(tmp_path / "test.csv")
    (tmp_path / "rules.yaml").write_text(RULES)
    (tmp_path / "spec.yaml").write_text(SPEC)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LNT_URL", str(service.base_url))

    def run(line):
        monkeypatch.setattr(sys, "argv", ["lnt", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return Finished(exit.value.code, *capsys.readouterr())

    return run


def test_help_and_remote_commands_import_neither_torch_nor_polars():
    script = "import sys, lnt_service.cli.reports, lnt.client; print({'torch', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_one_line_trains_a_model_that_predicts_from_its_file(shell):
    settings = "--set seeds=[0] --set hyperparameters.teacher=fixed --set hyperparameters.epochs=5"
    trained = shell(f"train train.csv --rules rules.yaml --test test.csv {settings} --out run --json")
    assert trained.json == lnt.run("spec.yaml").metrics.model_dump()
    lines = list(csv.DictReader(io.StringIO(shell("predict run/model.zip test.csv").out)))
    right = [line["label"] == label for line, label in zip(lines, loans(60, seed=1)["label"], strict=True)]
    assert sum(right) / 60 == pytest.approx(trained.json["model_accuracy"])
    assert list(lines[0]) == ["label", "probabilities.default", "probabilities.repaid"]
    kept = list(csv.DictReader(io.StringIO(shell("predict run test.csv --keep home --keep label").out)))
    assert [(line["home"], line["given.label"]) for line in kept] == loans(60, seed=1)["home", "label"].rows()
    assert [line["label"] for line in kept] == [line["label"] for line in lines]
    shell("export run/model.zip model.onnx")
    assert [column.name for column in onnx.load("model.onnx").graph.input] == ["income", "debt", "home"]


def test_an_experiment_is_submitted_watched_listed_shown_and_used(shell):
    id = shell("submit spec.yaml").out.strip()
    accuracy = shell(f"watch {id} --json").json["model_accuracy"]
    assert shell("list --limit 1 --json").json[0]["id"] == id
    assert f"{accuracy:.1%}" in next(line for line in shell("list").out.splitlines() if id in line)
    assert id in shell("list --metric macro_f1").out
    assert id not in shell("list --metric log_loss").out
    assert shell(f"show {id} --json").json["metrics"]["model_accuracy"] == accuracy
    assert "[bold]stretched\ufffd[2J" in shell(f"show {id}").out
    shell(f"download {id} model.zip")
    assert shell(f"predict {id} test.csv").out == shell("predict model.zip test.csv").out
    assert "light" in {
        line["agreeing_rules"] for line in csv.DictReader(io.StringIO(shell(f"predict {id} test.csv --explain").out))
    }


def test_a_model_is_published_rolled_back_and_used_by_name(shell, monkeypatch):
    first = shell("submit spec.yaml").out.strip()
    second = shell(f"rerun {first} --set data.ignore=[home]").out.strip()
    shell(f"watch {first}"), shell(f"watch {second}")
    assert "Published risk.eu@1." in shell(f"publish risk.eu {first}").out
    assert "95% interval" in shell(f"publish risk.eu {second} --dry-run").out
    refused = shell(f"publish risk.eu {second}")
    assert (refused.code, "no longer reads the column 'home'" in refused.err) == (1, True)
    shell(f"publish risk.eu {second} --accept-changes --note simpler")
    assert shell("models rollback risk.eu --yes --json").json["restores"] == 1
    assert "simpler" in shell("models show risk.eu").out
    assert "risk.eu@3" in shell("models list").out
    assert "did you mean 'risk.eu'?" in shell("predict risk.e test.csv").err

    expected = shell(f"predict {first} test.csv --keep home").out
    monkeypatch.setattr("lnt.batch.scoring.ROWS_AT_ONCE", 25)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("test.csv").read_bytes())))
    piped = shell("predict risk.eu@latest - --keep home --json").json
    lines = list(csv.DictReader(io.StringIO(expected)))
    assert piped["rows"] == [{"home": line["home"]} for line in lines]
    assert [each["label"] for each in piped["predictions"]] == [line["label"] for line in lines]
    id = shell("batch submit risk.eu test.csv --keep home -o answers.csv").out.strip()
    assert [line.partition(",")[2] for line in Path("answers.csv").read_text().splitlines()] == expected.splitlines()
    assert id in shell("batch list").out

    Path("test.csv").write_text("income,debt,home\n" + "50000,100,own\n" * 40 + "50000,much,own\n")
    refused = shell("predict risk.eu test.csv -o answers.csv")
    assert (refused.code, "line 42" in refused.err, len(Path("answers.csv").read_text().splitlines())) == (2, True, 61)
    Path("test.csv").write_text("income,debt,home\n" + "50000,,own\n" * 40)
    for line in ("predict risk.eu test.csv -o broken.csv", "batch submit risk.eu test.csv -o broken.csv"):
        assert (shell(line).code, Path("broken.csv").exists()) == (4, False)


def test_a_rerun_is_compared_with_its_original(shell):
    first = shell("submit spec.yaml").out.strip()
    second = shell(f"rerun {first} --set rules.light.weight=4 --json").json["id"]
    shell(f"watch {second}")
    printed = shell(f"compare {first} {second} --out compared").out
    assert "rules.light.weight" in Path("compared/report.html").read_text("utf-8")
    assert ["rules.light.weight", "1.0", "4.0"] in [line.split() for line in printed.splitlines()]
    assert "95% interval" in printed


def test_a_sweep_is_ranked_and_deleted(shell):
    swept = shell("sweep spec.yaml --grid hyperparameters.learning_rate=1e30,1e-2 --name rates --wait")
    assert (swept.code, "1 failed" in swept.out) == (0, True)
    (listed,) = shell("list --sweeps --limit 1 --json").json
    assert "rates" in shell("list --sweeps").out
    lines = list(csv.DictReader(io.StringIO(shell(f"show {listed['id']} --csv").out)))
    assert [(line["hyperparameters.learning_rate"], line["rank"]) for line in lines] == [("0.01", "1"), ("1e+30", "")]
    assert shell(f"delete {listed['id']} --yes").code == 0
    assert shell(f"show {listed['id']}").code == 2


def test_exit_codes_tell_a_failed_run_from_bad_input_and_from_no_service(shell, service, monkeypatch):
    endless = service.submit(ENDLESS)
    assert shell(f"cancel {endless} --json").json["status"] == "cancelled"
    assert shell(f"watch {endless}").code == 1
    failed = shell(f"rerun {service.submit(QUICK)} --set hyperparameters.learning_rate=1e30 --wait --json")
    assert (failed.code, failed.json["status"], "diverged" in failed.err) == (1, "failed", True)
    for line in ("submit absent.yaml", "train train.csv --set epochs", "watch nothing", "predict absent.zip test.csv"):
        refused = shell(line)
        assert (refused.code, refused.out, refused.err[:7]) == (2, "", "error: "), line
    monkeypatch.setenv("LNT_URL", f"http://127.0.0.1:{free_port()}")
    assert shell("list").code == 3


def test_rules_are_checked_alike_here_and_on_the_service(shell, service):
    table, before = loans(200, labeled=40), service.get("/datasets").json()
    report = shell("check train.csv --rules rules.yaml --json").json
    assert report["rules"][1]["coverage"] == (table["debt"] / table["income"] < 0.3).mean()
    with lnt.Client() as client:
        assert client.check_rules({"dataset": "train.csv"}, "rules.yaml").model_dump() == report
    assert service.get("/datasets").json() == before
    assert "light" in shell("check train.csv --rules rules.yaml").out


def test_a_saved_rule_set_comes_back_as_a_file_and_can_be_swept_by_version(shell, tmp_path):
    assert shell("rules save filed rules.yaml").out == "filed@1\n"
    (tmp_path / "one.json").write_text(json.dumps(shell("rules show filed").json[1:]))
    shell("rules save filed one.json")
    assert "filed@2" in shell("rules list").out
    assert shell("rules diff filed").out.split()[-2:] == ["present", "removed"]
    swept = shell("sweep spec.yaml --grid rules=filed@1,filed --wait --json").json
    assert swept["name"] == "loans"
    shown = {row["values"]["rules"]: shell(f"show {row['experiment']} --json").json for row in swept["results"]}
    assert {name: (one["rule_set"], len(one["spec"]["rules"])) for name, one in shown.items()} == {
        "filed@1": ("filed@1", 2),
        "filed": ("filed@2", 1),
    }


def test_a_backup_of_the_wrong_home_says_that_it_is_empty(shell, tmp_path, monkeypatch):
    monkeypatch.setattr(admin, "read_settings", lambda: Settings.model_construct(home=tmp_path / "mistyped"))
    assert shell("backup lnt.zip").out == "Saved 0 experiments and 0 datasets in lnt.zip.\n"


def test_commands_take_reading_options_and_report_notices(shell, caplog):
    Path("odd.csv").write_text("Loans\n" + Path("train.csv").read_text() + "tbc,5,own,\n")
    check = "check odd.csv --rules rules.yaml --json"
    assert "line 203: column 'income'" in shell(check).err
    assert shell(f"{check} --missing tbc").json["notices"][0] == "Skipped line 1 above the header: 'Loans'."
    assert shell("upload odd.csv --missing tbc --json").json["missing"] == ["tbc"]
    assert caplog.messages[-1] == "'odd.csv': Read word 'tbc' as missing in column 'income'."


def test_a_decision_is_changed_and_taken_back(shell, service):
    id = service.submit(QUICK)
    trained = service.metrics(id)
    assert "never predicts the class '1'" in " ".join(shell(f"decide {id} --class 1 --threshold 1").out.split())
    assert shell(f"decide {id} --default --json").json == trained
    assert shell(f"decide {id}").code == 2


def test_an_audit_is_labeled_from_a_spreadsheet_and_from_the_keyboard(shell, monkeypatch):
    experiment = shell("submit spec.yaml").out.strip()
    shell(f"watch {experiment}")
    audit = shell(f"audit start {experiment} --count 4 --metric log_loss").out.strip()
    lines = list(csv.reader(io.StringIO(shell(f"audit show {audit} --csv").out)))
    assert lines[0] == ["row", "label", "income", "debt", "home"]
    lines[1][1], lines[2][1] = "Repaid", "?"
    Path("filled.csv").write_text("\n".join(map(",".join, lines)))
    assert "remaining 2 rows" in shell(f"audit label {audit} --file filled.csv").out
    assert "remaining 3 rows" in shell(f"audit extend {audit} --count 1").out
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\n1\n2\n"))
    assert "the gain in log loss" in shell(f"audit label {audit}").out
    rows = shell(f"audit show {audit} --json").json["rows"]
    assert [row["label"] for row in rows] == ["repaid", None, "default", "default", "repaid"]
    assert audit in shell(f"audit list {experiment}").out
    assert shell(f"audit label {audit} --file train.csv").code == 2


def test_an_audit_runs_with_no_service(shell, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("2\n2\n"))
    assert "95% interval" in shell("audit run spec.yaml --count 2 --metric log_loss --out labels.csv").out
    assert [line["label"] for line in csv.DictReader(io.StringIO(Path("labels.csv").read_text()))] == ["repaid"] * 2
