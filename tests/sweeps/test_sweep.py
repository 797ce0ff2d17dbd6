import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import trees
from support import imported_by, predictions, start, wait_for, write

GRID = """
[defaults]
dataset = "synthetic:samples=120"
model = "lenet"
epochs = 6
seed = [0, 1]

[[runs]]
tag = "fixed"
loss = "psl1"
"loss.alpha" = [0.3, 0.7]

[[runs]]
loss = "dyn-psl1"

[[fusions]]
fusion = "mean"
of = "fixed"
"""
FAULTY = """
import os, fbpbench

def build(task, how):
    if how == "crash":
        os._exit(9)
    raise ValueError("my mistake")

@fbpbench.hookimpl
def fbpbench_losses():
    return [fbpbench.LossEntry("faulty", "", build, options={"how": "raise"})]
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def results(report):
    return {run["id"]: predictions(run) for run in report["results"]}


def first_epochs():
    return sum(log.read_text().count("Epoch 1/") for log in Path("runs/logs").iterdir())


def group_is_gone(process):
    """Zombies do not count: a container may have nothing to reap them."""
    states = [line.split() for line in os.popen("ps -A -o pgid= -o stat=")]
    return not [state for group, state in states if int(group) == process.pid and not state.startswith("Z")]


def test_a_grid_ends_in_means_and_spreads_and_is_done_once(cli):
    write("grid.toml", GRID)
    assert "6 runs: 0 job(s) done, 6 left, then 2 fusion(s)" in cli("sweep", "grid.toml", "--dry-run").out
    assert not Path("runs").exists()
    report = cli.json("sweep", "grid.toml")
    rows = {row["name"].removesuffix(" (epochs=6)"): row for row in report["tables"][0]["rows"]}
    fixed = ["lenet + psl1:alpha=0.3", "lenet + psl1:alpha=0.7"]
    assert rows.keys() == {*fixed, "lenet + dyn-psl1", f"mean of [{'; '.join(fixed)}]"}
    alone = [
        cli.json(
            "run",
            "--dataset",
            "synthetic:samples=120",
            "--model",
            "lenet",
            "--epochs",
            6,
            "--loss",
            "dyn-psl1",
            "--seed",
            seed,
        )
        for seed in (0, 1)
    ]
    assert rows["lenet + dyn-psl1"]["spread"] == pytest.approx(np.std([run["metrics"]["pc"] for run in alone], ddof=1))
    assert "6 job(s) done, 0 left" in cli("sweep", "grid.toml", "--dry-run").out
    assert "torch" not in imported_by("sweep", "grid.toml")
    assert first_epochs() == 6


@posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_sweep_leaves_no_process_and_ends_with_the_same_results(cli, name):
    write("grid.toml", GRID)
    process = start("sweep", "grid.toml")
    wait_for(lambda: len(list(Path("runs").glob("*/record.json"))) >= 2 and any(Path("runs").glob("*/*/checkpoint*")))
    (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
    assert "Traceback" not in process.communicate()[1]
    wait_for(lambda: group_is_gone(process), 10)
    assert len(list(Path("runs").glob("*/record.json"))) < 6
    assert results(cli.json("sweep", "grid.toml")) == results(cli.json("sweep", "grid.toml", "--out", "unbroken"))


def test_two_sweeps_on_one_store_train_nothing_twice(cli):
    write("grid.toml", GRID)
    processes = [start("sweep", "grid.toml", "--json", "--jobs", jobs) for jobs in (1, 2)]
    one, other = (json.loads(process.communicate()[0]) for process in processes)
    assert results(one) == results(other)
    assert (len(results(one)), first_epochs()) == (8, 6)


def test_failing_jobs_do_not_stop_the_rest(cli):
    write("faulty.py", FAULTY)
    write(
        "s.toml",
        '[[runs]]\ndataset = ["synthetic:samples=40", "ckplus"]\nmodel = "lenet"\n'
        'loss = ["faulty:how=crash", "faulty", "l1"]\n[[fusions]]\nfusion = "mean"',
    )
    report = cli.json("sweep", "s.toml", "--plugin", "faulty.py", status=1)
    assert [run["name"] for run in report["results"]] == ["lenet + l1"]
    absent, crashed, raised, unfused = report["failures"]
    assert "Cannot find ckplus" in absent["error"]
    assert "died with status 9" in crashed["error"]
    assert 'faulty.py", line 7' in Path(raised["log"]).read_text()
    assert "a member failed" in unfused["error"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("epochs", "epoch"), "did you mean 'epochs'?"),
        (("loss.alpha", "loss.alfa"), "Did you mean 'alpha'?"),
        (('"dyn-psl1"', '"cross-entropy"'), "is for classification"),
        (('of = "fixed"', 'of = "fixd"'), "Did you mean 'fixed'?"),
        (('"mean"', '"vote"'), "vote is for classification"),
        (('"mean"', '"greedy"'), "validation predictions"),
        (("[0, 1]", "[]"), "is empty"),
        (("[[fusions]]", "[[fusion]]"), "did you mean 'fusions'?"),
        (("= 6", "= six"), "not valid TOML"),
        (("[0, 1]", f"{list(range(400))}\nsplit_seed = {list(range(400))}"), "more than 100,000 runs"),
    ],
)
def test_a_mistake_in_the_suite_stops_it_before_any_training(cli, edit, message):
    write("grid.toml", GRID.replace(*edit))
    assert message in cli.refuses("sweep", "grid.toml")
    assert not Path("runs").exists()


def test_the_papers_suites_hold_the_papers_runs(cli):
    trees.scut("data/scut")
    trees.ckplus("data/ck")
    trees.multipie("data/pie", flat=True)

    def counts(*arguments):
        report = cli.json("sweep", *arguments, "--dry-run")
        return len(report["planned"]), len(report["fusions"])

    assert counts("cnn-er") == (6, 3)
    assert counts("cnn-er", "--seed", 0, "--seed", 1, "--protocol", "5-fold") == (12, 6)
    assert counts("lin-2019") == (9 * 2 * 2, 6 * 2 * 2)
    assert counts("bougourzi-2022") == (2 + 5 + 14 + 10 + 4 + 6 + 3, 6)
    assert counts("bougourzi-2022", "--tune", "--epochs", 1, "--protocol", "60-40") == (2 + 5 + 14 + 10 + 4 + 3, 3)
    names = [
        run["name"]
        for run in cli.json("sweep", "bougourzi-2022", "--set", "model.weights=paper", "--dry-run")["planned"]
    ]
    assert {"rex-incep:weights=paper + dyn-psl1", "geometric-svr"} < set(names)
    assert "No run of the suite has" in cli.refuses("sweep", "cnn-er", "--set", "model.weight=paper")


def test_cnn_er_runs_to_the_end_at_small_size(cli):
    trees.scut("data/scut")
    report = cli.json(
        "sweep", "cnn-er", "--limit", 4, "--epochs", 1, "--set", "model.weights=none", "--set", "model.size=80"
    )
    assert [len(run["members"]) for run in report["results"]] == [0] * 6 + [2, 4, 6]


def test_lin_2019_runs_to_the_end_on_another_dataset(cli):
    write("data/fer2013.csv", "emotion,pixels,Usage\n" + "".join(f"{c},{p},{u}\n" for c, p, u in trees.fer_rows()))
    report = cli.json("sweep", "lin-2019", "--dataset", "fer2013", "--epochs", 1, "--set", "model.size=32")
    assert [run["kind"] for run in report["results"]] == ["run"] * 9 + ["fusion"] * 6


def test_each_gpu_gets_its_own_workers(monkeypatch):
    from fbpbench.sweeps.local import slots
    from fbpbench.sweeps.unit import Unit

    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert slots([Unit("", "", 1, {"device": "auto"})], jobs=2) == ["cuda:0", "cuda:1", "cuda:0", "cuda:1"]
    assert slots([Unit("", "", 1, {"device": "cpu"})], jobs=1) == [None]
