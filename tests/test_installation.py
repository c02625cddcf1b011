import json
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

from tests.support import QUICK, ROOT, Service, clean_environment, loans

PIP = [sys.executable, "-m", "pip", "-q"]
PACKAGES = [Path(own) for own in ("lnt", "service/lnt_service", "worker/lnt_worker", "migrations/lnt_migrations")]
OFFLINE = ["--no-deps", "--no-build-isolation"]


def source(kind, folder):
    """The project as it stands in the working tree, as a wheel or as a git URL."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    if kind == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "-w", folder / "dist", folder], check=True)
        return next(folder.glob("dist/*.whl"))
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


def installed(kind, folder):
    """A new environment that holds lnt alone."""
    environment = folder / kind
    venv.create(environment, symlinks=True)
    # It borrows the libraries of this environment. The link to the checkout is a .pth file, which is not followed.
    (next(environment.glob("lib/*/site-packages")) / "libraries.pth").write_text(site.getsitepackages()[0])
    install = ["--python", environment / "bin/python", "install", "--ignore-installed", "--no-compile", *OFFLINE]
    subprocess.run([*PIP, *install, source(kind, folder / f"{kind}-source")], check=True)
    return environment


def contents(package):
    files = [path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    return {path.relative_to(package): path.read_bytes() for path in files}


def test_a_wheel_and_a_git_url_install_the_whole_package_and_it_runs_among_a_users_own_modules(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for kind in ("git", "wheel"):
        environment = installed(kind, tmp_path)
        packages = [own for own in environment.glob("lib/*/site-packages/*") if own.is_dir() and not own.suffix]
        assert {own.name: contents(own) for own in packages} == {own.name: contents(ROOT / own) for own in PACKAGES}
    work = tmp_path / "work"
    (work / "migrations").mkdir(parents=True)
    for name in ("service.py", "worker.py", "migrations/__init__.py", "migrations/env.py", "torch.py"):
        (work / name).write_text("raise SystemExit('a file of the user was imported')")
    (work / "spec.json").write_text(json.dumps(QUICK))

    command = environment / "bin/lnt"
    printed = subprocess.check_output([command, "run", "spec.json", "--json"], cwd=work, env=clean_environment())
    with Service(tmp_path / "home", command=command, cwd=work) as service:
        service.upload(loans(10))
        assert service.metrics(service.submit(QUICK)) == json.loads(printed)
