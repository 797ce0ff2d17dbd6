import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import trees
from support import ROOT, TINY, TINY_CLASSES, history, pip_install, predictions, write

DRAWN = ("--dataset", "synthetic", "--model", "lenet")
USES = {
    "loss": ["--loss", "my-idea"],
    "model": ["--model", "my-idea"],
    "dataset": ["--dataset", "my-idea"],
}


@pytest.mark.parametrize("kind", ["dataset", "model", "loss", "fusion"])
def test_a_new_plugin_installs_passes_and_runs_without_an_edit(cli, monkeypatch, tmp_path, kind):
    cli("plugin", "new", "my-idea", "--kind", kind)
    assert "exists" in cli.refuses("plugin", "new", "my-idea", "--kind", kind)
    pip_install("./my-idea", "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert cli.json("plugin", "check", "my-idea")["ok"]
    subprocess.run([sys.executable, "-m", "pytest", "-q", "my-idea"], check=True, capture_output=True)
    if kind == "fusion":
        members = [cli.json("run", *DRAWN, "--val-fraction", 0.2, "--seed", seed)["id"] for seed in (0, 1)]
        result = cli.json("fuse", *members, "--fusion", "my-idea")
    else:
        result = cli.json("run", *DRAWN, *USES[kind])
    assert "my-idea" in result["command"]
    assert result["metrics"]["pc"] > 0.7


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    pip_install(ROOT / "docs/example-plugins", site)
    return site


@pytest.mark.parametrize(
    ("data", "model", "loss"),
    [
        ("synthetic", "ldl-net", "ldl"),
        ("synthetic", "attribute-net", "pairwise"),
        ("synthetic-expressions", "attribute-net", "centre"),
    ],
)
def test_the_example_methods_keep_the_contract_and_learn(cli, monkeypatch, examples, data, model, loss):
    monkeypatch.syspath_prepend(examples)
    assert cli.json("plugin", "check", model)["ok"]
    assert cli.json("plugin", "check", loss, "--model", model)["ok"]
    run = cli.json("run", "--dataset", data, "--model", model, "--loss", loss)
    assert next(iter(run["metrics"].values())) > 0.7


def test_a_missing_field_is_refused_before_training(cli, monkeypatch, examples):
    monkeypatch.syspath_prepend(examples)
    trees.scut("data/scut", ratings=False)
    assert "ldl reads each sample's histogram" in cli.refuses("run", "--model", "ldl-net", "--loss", "ldl")


def test_a_losss_own_parameters_are_trained(cli):
    source = """
import torch, fbpbench
class Learned(torch.nn.Module):
    def __init__(self, task):
        super().__init__()
        self.value = torch.nn.Parameter(torch.zeros(()))
    def threshold(self, progress):
        return self.value
    def forward(self, outputs, batch, progress):
        return outputs.prediction.square().mean() + (self.value - 1).square()
@fbpbench.hookimpl
def fbpbench_losses():
    return [fbpbench.LossEntry("learned", "", Learned)]
"""
    write("learned.py", source)
    run = cli.json("run", *TINY_CLASSES, "--loss", "learned", "--plugin", "learned.py")
    first, second = (float(row["threshold"]) for row in history(run))
    assert 0 < first < second


def test_the_plugin_guides_examples_run(cli):
    guide = (ROOT / "docs/plugins.md").read_text("utf-8")
    files = re.findall(r"```python\n# (\S+\.py)\n(.*?)```", guide, re.DOTALL)
    assert len(files) == guide.count("```python") >= 4
    for name, source in files:
        write(name, source)
    commands = [
        shlex.split(line)[1:] for line in guide.splitlines() if line.startswith("fbpbench ") and "--plugin" in line
    ]
    write(
        "data/my-faces/scores.txt",
        "".join(f"{name} {score}\n" for name, score in trees.photos("data/my-faces", 40).items()),
    )
    for arguments in commands:
        runs = [folder.name for folder in Path("runs").glob("*")]
        cli(*(word for argument in arguments for word in (runs[:2] if argument == "RUN..." else [argument])))
    assert {name for name, _ in files} == {arguments[arguments.index("--plugin") + 1] for arguments in commands}


RECOMPUTED = """
import fbpbench
from torch import nn
from torch.utils.checkpoint import checkpoint

class Net(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.how, self.stem, self.conv, self.dense = how, nn.Conv2d(3, 4, 1), nn.Conv2d(4, 8, 5, 3), nn.Linear(800, 16)
    def rest(self, x):
        return self.dense(self.conv(x).relu().view(len(x), -1))
    def forward(self, x):
        if self.how == "kept" or not self.training:
            return self.rest(self.stem(x))
        return checkpoint(self.rest, self.stem(x), use_reentrant=self.how == "reentrant")

@fbpbench.hookimpl
def fbpbench_models():
    build = lambda task, how: fbpbench.Model(Net(how), 16, 32)
    return [fbpbench.ModelEntry("thrifty", "", build, options={"how": "hooks"})]
"""


def test_a_model_may_flatten_by_view_under_gradient_checkpointing(cli):
    plugin = ("--plugin", write("recomputed.py", RECOMPUTED))
    assert cli.json("plugin", "check", "thrifty", *plugin)["ok"]
    kept, *recomputed = (
        predictions(cli.json("run", *TINY, "--precision", "fp32", "--model", f"thrifty:how={how}", *plugin))
        for how in ("kept", "hooks", "reentrant")
    )
    assert recomputed == [pytest.approx(kept, abs=1e-4)] * 2


HABITS = """
import torch, fbpbench
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.dense = nn.LazyConv2d(8, 5, 2), nn.BatchNorm2d(8), nn.LazyLinear(16)
        self.tied = self.norm
    def forward(self, x):
        x = self.norm(self.conv(x)).relu()
        return self.dense(x.view(x.size(0), -1))

@fbpbench.hookimpl
def fbpbench_models():
    return [fbpbench.ModelEntry("habits", "", lambda task: fbpbench.Model(Net(), 16, 32))]
"""


def test_a_model_may_flatten_by_view_and_have_lazy_or_tied_modules(cli):
    plugin = ("--plugin", write("habits.py", HABITS))
    assert cli.json("plugin", "check", "habits", *plugin)["ok"]
    run = cli.json("run", "--dataset", "synthetic", "--model", "habits", *plugin)
    assert run["metrics"]["pc"] > 0.8
    again = cli.json("evaluate", run["id"], "--dataset", "synthetic", *plugin)
    assert again["metrics"] == pytest.approx(run["metrics"], abs=1e-3)
    assert "No model 'habits'" in cli.refuses("evaluate", run["id"], "--dataset", "synthetic", "--force")
    assert cli.json("run", "--dataset", "synthetic:seed=1", "--init", run["id"], *plugin)["metrics"]["pc"] > 0.8
