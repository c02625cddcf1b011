import json

from typer.testing import CliRunner

from lnt_service.cli import app
from tests.projects.conftest import LOANS
from tests.support import LOAN_RULES


def test_the_commands_run_the_loop_without_a_service(tmp_path, monkeypatch):
    def project(*words, keys=""):
        result = CliRunner().invoke(app, ["project", *words], input=keys, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LNT_HOME", "home")
    monkeypatch.delenv("LNT_URL", raising=False)
    LOANS.drop("label").write_csv("loans.csv")
    (tmp_path / "rules.json").write_text(json.dumps(LOAN_RULES))
    assert "300 rows, 0 labeled" in project("create", "loans", "loans.csv", "--classes", "default,repaid")
    assert "stretched" in project("rules", "loans", "rules.json")
    assert "Labels given: 2" in project("label", "loans", keys="1\n2\n")
    project("set", "loans", "299=default")
    (tmp_path / "labels.csv").write_text(project("export", "loans"))
    assert "taken back: 1" in project("undo", "loans")
    assert "imported: 1" in project("import", "loans", "labels.csv")
    assert "1 default" in project("search", "loans", "loan_id == 'L1299'")
    assert "bad" in project("classes", "loans", "--rename", "default", "bad")
    assert len(json.loads(project("next", "loans", "--count", "3", "--json"))) == 3
    assert "Label more" in project("curve", "loans")
    project("train", "loans", "--set", "seeds=[0]", "--set", "hyperparameters.epochs=2", "--out", "run")
    assert (tmp_path / "run/model.zip").exists()
    assert "loans" in project("list")
    project("delete", "loans", keys="y\n")
    assert project("list", "--json").strip() == "[]"
