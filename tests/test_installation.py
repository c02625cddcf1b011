import json
import shutil
import site
import subprocess
import sys
import venv

import pytest

from tests.support import QUICK, ROOT, Service, clean_environment, loans

PIP = [sys.executable, "-m", "pip", "-q"]
OFFLINE = ["--no-deps", "--no-build-isolation"]


def source(kind, folder):
    """The project as it stands in the working tree, as a wheel or as a git URL."""
    shutil.copytree(ROOT / "lnt", folder / "lnt")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    if kind == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "-w", folder / "dist", folder], check=True)
        return next(folder.glob("dist/*.whl"))
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_copy_runs_among_a_users_own_modules(tmp_path, monkeypatch, kind):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment, work = tmp_path / "environment", tmp_path / "work"
    venv.create(environment, symlinks=True)
    # It borrows the libraries of this environment. The link to the checkout is a .pth file, which is not followed.
    (next(environment.glob("lib/*/site-packages")) / "libraries.pth").write_text(site.getsitepackages()[0])
    install = ["--python", environment / "bin/python", "install", "--ignore-installed", *OFFLINE]
    subprocess.run([*PIP, *install, source(kind, tmp_path / "source")], check=True)
    (work / "migrations").mkdir(parents=True)
    for name in ("service.py", "worker.py", "migrations/__init__.py", "migrations/env.py", "torch.py"):
        (work / name).write_text("raise SystemExit('a file of the user was imported')")
    (work / "spec.json").write_text(json.dumps(QUICK))

    command = environment / "bin/lnt"
    printed = subprocess.check_output([command, "run", "spec.json", "--json"], cwd=work, env=clean_environment())
    with Service(tmp_path / "home", command=command, cwd=work) as service:
        service.upload(loans(10))
        assert service.metrics(service.submit(QUICK)) == json.loads(printed)
