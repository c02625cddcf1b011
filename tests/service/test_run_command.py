import json
import subprocess

import lnt
from tests.support import LNT, LOAN_RULES, QUICK, loans


def run(*arguments):
    return subprocess.run([LNT, "run", *map(str, arguments)], capture_output=True, text=True)


def test_a_spec_file_finds_its_tables_and_rules_beside_it(tmp_path):
    loans(200, labeled=40).write_csv(tmp_path / "train.tsv", separator="\t")
    loans(100, seed=1).write_parquet(tmp_path / "test.parquet")
    (tmp_path / "rules.json").write_text(json.dumps(LOAN_RULES))
    spec = QUICK | {"rules": "rules.json", "data": {"dataset": "train.tsv", "test": "test.parquet"}}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    printed = json.loads(run(tmp_path / "spec.json", "--json", "--out", tmp_path / "out").stdout)
    assert printed == lnt.run(tmp_path / "spec.json").metrics.model_dump()
    assert printed == json.loads((tmp_path / "out/metrics.json").read_text())
    assert lnt.load(tmp_path / "out/model.zip").classes == ["default", "repaid"]
    assert printed["verdict"]["summary"] in (tmp_path / "out/report.html").read_text("utf-8")
    assert (tmp_path / "out/plots/verdict.svg").exists()


def test_bad_input_exits_with_2_and_one_line(tmp_path):
    (tmp_path / "spec.json").write_text('{"rules": [{"name": "mine", "when": "x3 > 0", "then": 1}]}')
    finished = run(tmp_path / "spec.json", "--json")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr == "error: rule 'mine': no column 'x3'; did you mean 'x2'?\n"
