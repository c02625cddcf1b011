import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import lnt
from tests.support import QUICK, ROOT, Service, loans

PIP = [sys.executable, "-m", "pip", "-q"]
PACKAGES = [Path(own) for own in ("lnt", "service/lnt_service", "worker/lnt_worker", "migrations/lnt_migrations")]
OFFLINE = ["--no-deps", "--no-build-isolation"]


def git_url(folder):
    """The project as it stands in the working tree."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


def installed(folder):
    """A new environment that holds lnt alone. pip clones the repository, builds a wheel and installs that."""
    environment = folder / "environment"
    venv.create(environment, symlinks=True)
    # It borrows the libraries of this environment. The link to the checkout is a .pth file, which is not followed.
    (next(environment.glob("lib/*/site-packages")) / "libraries.pth").write_text(site.getsitepackages()[0])
    install = ["--python", environment / "bin/python", "install", "--ignore-installed", "--no-compile", *OFFLINE]
    subprocess.run([*PIP, *install, git_url(folder / "source")], check=True)
    return environment


def contents(package):
    files = [path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    return {path.relative_to(package): path.read_bytes() for path in files}


def test_a_git_url_installs_the_whole_package_and_it_runs_among_a_users_own_modules(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = installed(tmp_path)
    packages = [own for own in environment.glob("lib/*/site-packages/*") if own.is_dir() and not own.suffix]
    assert {own.name: contents(own) for own in packages} == {own.name: contents(ROOT / own) for own in PACKAGES}
    work = tmp_path / "work"
    (work / "migrations").mkdir(parents=True)
    for name in ("service.py", "worker.py", "migrations/__init__.py", "migrations/env.py", "torch.py"):
        (work / name).write_text("raise SystemExit('a file of the user was imported')")

    with Service(tmp_path / "home", command=environment / "bin/lnt", cwd=work) as service:
        service.upload(loans(10))
        assert service.metrics(service.submit(QUICK)) == lnt.run(QUICK).metrics.model_dump()
