"""An installed copy works away from the source, beside a user's own `configs/` and `experiments/`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from behaviour_studies import metrics, train_apart, write_study

PROJECT = Path(__file__).parents[1]
PACKAGES = ["configs", "datamodules", "dyadscope", "experiments", "lightning_modules"]
PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.fixture
def source(tmp_path):
    for name in PACKAGES:
        shutil.copytree(
            PROJECT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, tmp_path / "source")
    return tmp_path / "source"


def wheel(source):
    subprocess.run([*PIP, "wheel", "--no-deps", "--no-build-isolation", "."], cwd=source, check=True)
    return next(source.glob("*.whl"))


def git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *command], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("packaged", [wheel, git_url])
def test_an_installed_copy_trains_on_two_processes(source, tmp_path, packaged):
    # A new environment that borrows this one's dependencies, but not its editable dyadscope.
    home = tmp_path / "environment"
    venv.create(home)
    site = next(home.glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    install = [
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--ignore-installed",
        "--no-compile",
    ]
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run([home / "bin/python", *PIP[1:], *install, packaged(source)], check=True, env=clean)
    for name in PACKAGES:
        installed = site / ("dyadscope/configs" if name == "configs" else name)
        files = [path.relative_to(source / name) for path in (source / name).rglob("*") if path.is_file()]
        assert [file for file in files if not (installed / file).exists()] == []

    lab = tmp_path / "lab"
    for name in ("configs", "experiments"):
        (lab / name / "tal").mkdir(parents=True)
        (lab / name / "__init__.py").write_text("raise SystemExit('the lab\\'s own package was imported')")
    (lab / "configs/tal/paper.yaml").write_text("not: ours")
    options = ["--preset=paper", "--trainer.accelerator=cpu", "--trainer.devices=2"]
    train_apart(
        write_study(lab / "study"), "run", *options, command=home / "bin/dyadscope", cwd=lab, env=clean
    )
    assert metrics(lab / "run")["test"]["recordings"] == 3
