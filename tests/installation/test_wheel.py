"""What a user installs: a wheel built from the sdist, in a new environment outside the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

import trees
from support import ROOT, write


def call(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, **options)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", dist, cwd=ROOT)
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
    call(sys.executable, "-m", "pip", "wheel", *offline, *dist.glob("*.tar.gz"), cwd=dist)
    return next(dist.glob("*.whl"))


def test_the_wheel_holds_every_source_file_and_nothing_else(wheel):
    sources = {
        file.relative_to(ROOT / root).as_posix()
        for root in ("harness", "plugins", "datasets")
        for file in (ROOT / root).rglob("[!.]*.*")
        if "__pycache__" not in file.parts
    }
    with zipfile.ZipFile(wheel) as opened:
        assert {name for name in opened.namelist() if ".dist-info/" not in name} == sources


def test_the_installed_wheel_works_on_its_own(wheel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home = tmp_path / "environment"
    venv.create(home, symlinks=os.name == "posix")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    python, fbpbench = (Path(paths["scripts"], name) for name in ("python", "fbpbench"))
    call(sys.executable, "-m", "pip", "--python", home, "install", "--no-index", "--no-deps", wheel)
    # The dependencies are borrowed. Python reads no .pth file in a folder added so, which leaves the checkout out.
    write(Path(paths["purelib"], "borrowed.pth"), f"{sysconfig.get_path('purelib')}\n{sysconfig.get_path('platlib')}\n")
    assert Path(call(python, "-c", "import fbpbench; print(fbpbench.__file__)").strip()).is_relative_to(home)

    (table,) = json.loads(call(fbpbench, "demo", "--json"))["tables"]
    assert len(table["rows"]) == 5
    assert min(row["metrics"]["pc"] for row in table["rows"]) > 0.85
    trees.scut("data/scut")
    assert json.loads(call(fbpbench, "run", "--model", "geometric-linear", "--json"))["folds"][0]["n_test"] == 20
    assert json.loads(call(fbpbench, "sweep", "psl1-thresholds", "--dry-run", "--json"))["planned"]
    call(fbpbench, "leaderboard", "--results", "runs")
    assert "0.9165" in Path("leaderboards/scut-fbp5500.md").read_text("utf-8")  # A published figure.
    call(fbpbench, "plugin", "new", "my-idea", "--kind", "loss")
    assert Path("my-idea/fbpbench_loss_my_idea/loss.py").is_file()
