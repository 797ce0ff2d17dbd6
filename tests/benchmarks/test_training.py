"""REX-INCEP at batch 15 on real faces: a plain script, an expert's, and fbpbench. Each gets a new process."""

import multiprocessing
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import fbpbench
import trees
from fbpbench.data.crops import cropper
from fbpbench.data.sampling import Sampling
from support import history

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
IMAGES, TRIALS = (1500, 3) if DEVICE == "cuda" else (165, 5)  # A shared machine's speed drifts by the minute.
EPOCHS, SCRIPTS = 2, ("plain", "expert")


def spread(trials):
    return "; ".join(f"{np.median(own):.2f} ({min(own):.2f} to {max(own):.2f})" for own in np.transpose(trials))


def harness(root, cuda_graph):
    """The last epoch, plus the share of a checkpoint that it would bear in a run on 3,300 images."""
    from fbpbench.training import loop, network

    seconds = {}

    def timed(owner, name):
        function = getattr(owner, name)

        def wrapper(*arguments):
            started = time.perf_counter()
            result = function(*arguments)
            seconds[name] = time.perf_counter() - started
            return result

        setattr(owner, name, wrapper)

    between, loop.SECONDS_BETWEEN_CHECKPOINTS = loop.SECONDS_BETWEEN_CHECKPOINTS, 0
    timed(loop, "save_checkpoint")
    timed(network.Network, "predict")
    options = {"limit": IMAGES, "epochs": EPOCHS, "device": DEVICE, "cuda_graph": cuda_graph, "force": True}
    run = fbpbench.run(
        "rex-incep:weights=none", loss="dyn-psl1", workspace=fbpbench.Workspace(root), **options
    ).summary()
    epoch = float(history(run)[-1]["seconds"])
    share = min(IMAGES / 3300, epoch / between) if DEVICE == "cuda" else IMAGES / 3300
    training = epoch + share * seconds["save_checkpoint"]
    return IMAGES / training, IMAGES / seconds["predict"], run["folds"][0]["machine"]


def test_training_and_evaluation_speed(benchmark, cli, real_scut, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    import loops
    from test_training import harness

    data = fbpbench.Workspace(real_scut).data(Sampling(limit=IMAGES))
    cut = cropper(data, "aligned", 299)
    train, test = (
        [(trees.save(f"faces/{id}", cut(data.samples[id])[0], quality=95), data.samples[id].target) for id in ids]
        for ids in (data.folds[1].train, data.folds[1].test)
    )

    def apart(function, *arguments):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()

    speeds = defaultdict(list)

    def trial():
        for name in SCRIPTS:
            speeds[name].append(apart(loops.script, train, test, EPOCHS, DEVICE, name == "expert"))
        if DEVICE == "cuda":
            speeds["fbpbench --no-cuda-graph"].append(apart(harness, real_scut, False)[:2])
        *ours, machine = apart(harness, real_scut, None)
        speeds["fbpbench"].append(ours)
        print({name: np.round(own[-1], 2).tolist() for name, own in speeds.items()})
        return machine

    machine = benchmark.pedantic(trial, rounds=TRIALS)
    print(f"\n{machine['hardware']}, {machine['precision']}, torch {torch.__version__}: training; evaluation")
    for name, own in speeds.items():
        print(f"{name}, in images/s: {spread(own)}")
    for name in SCRIPTS:
        print(f"fbpbench against {name}, trial by trial: {spread(np.divide(speeds['fbpbench'], speeds[name]))}")


@pytest.mark.parametrize(
    "model", [("lenet", "--recipe", "scratch"), ("mobilenetv3", "--recipe", "fast", "--epochs", 4)]
)
def test_mixed_precision_is_as_accurate_as_float32(cli, real_scut, model):
    options = ("run", "--model", *model, "--tune", "--data-root", real_scut)
    scores = {
        precision: [cli.json(*options, "--precision", precision, "--seed", seed)["metrics"]["pc"] for seed in range(3)]
        for precision in ("fp32", "bf16")
    }
    print(
        "".join(
            f"\n{model[0]}, {name}: PC {np.mean(own):.4f} ± {np.std(own, ddof=1):.4f}" for name, own in scores.items()
        )
    )
    assert np.mean(scores["bf16"]) == pytest.approx(np.mean(scores["fp32"]), abs=max(map(np.ptp, scores.values())))
