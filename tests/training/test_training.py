import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import trees
from fbpbench.actions.plan import PIPELINE_VERSION
from fbpbench.training import loop
from support import TINY, TINY_CLASSES, history, imported_by, predictions, read_csv, start, wait_for, write

PINNED = (1, [3.02766, 3.08463, 3.03222, 3.01575])


def test_pinned_predictions(cli):
    """If this fails, the core has changed results: raise PIPELINE_VERSION, and pin both anew."""
    run = cli.json(
        "run",
        *TINY,
        "--epochs",
        8,
        "--recipe",
        "scratch",
        "--optimizer",
        "sgd",
        "--lr",
        0.02,
        "--precision",
        "fp32",
        "--device",
        "cpu",
    )
    assert (PIPELINE_VERSION, list(predictions(run).values())[::12]) == (PINNED[0], pytest.approx(PINNED[1], abs=2e-3))


@pytest.mark.parametrize(
    "options", [["--model", "lenet", "--epochs", 3, "--select", "best-val"], ["--model", "geometric-svr"]]
)
def test_changing_the_test_labels_changes_no_prediction(cli, options):
    trees.scut("data/scut")
    before = cli.json("run", *options)
    listed = Path("data/scut", trees.SPLIT, "test.txt")
    write(
        listed,
        "".join(f"{name} {6 - float(score):.6f}\n" for name, score in map(str.split, listed.read_text().splitlines())),
    )
    after = cli.json("run", *options)
    assert after["id"] != before["id"]
    assert predictions(after) == predictions(before)
    assert after["metrics"]["pc"] == pytest.approx(-before["metrics"]["pc"], abs=1e-5)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_killed_run_resumes_to_the_same_predictions(cli, name):
    arguments = ("run", *TINY, "--epochs", 40, "--loss", "dyn-psl1", "--recipe", "scratch", "--device", "cpu")
    process = start(*arguments)
    wait_for(lambda: any(Path("runs").rglob("checkpoint.safetensors")))
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate()[1]
    assert not any(Path("runs").rglob("record.json"))
    assert "Resuming after epoch" in cli(*arguments).err
    assert predictions(cli.json(*arguments)) == predictions(cli.json(*arguments, "--out", "unbroken"))
    assert not [file for file in Path("runs").rglob("*") if "checkpoint" in file.name]


def stop_after(monkeypatch, epochs):
    save = loop.save_checkpoint
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)

    def save_and_stop(path, step, state):
        save(path, step, state)
        if len(state.history) == epochs:
            monkeypatch.setattr(loop, "save_checkpoint", save)
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "save_checkpoint", save_and_stop)


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd", "adagrad"])
def test_every_optimiser_resumes_exactly_with_dropout_and_selection(cli, monkeypatch, optimizer):
    arguments = (
        "run",
        *TINY_CLASSES,
        "--model",
        "alexnet:size=16",
        "--limit",
        32,
        "--epochs",
        3,
        "--optimizer",
        optimizer,
        "--select",
        "best-val",
        "--device",
        "cpu",
    )
    unbroken = cli.json(*arguments, "--out", "unbroken")
    stop_after(monkeypatch, 2)
    assert cli.call(*arguments).status
    resumed = cli.json(*arguments)
    assert [row["loss"] for row in history(resumed)] == [row["loss"] for row in history(unbroken)]
    assert resumed["folds"][0]["epoch"] == unbroken["folds"][0]["epoch"]
    assert read_csv(resumed["folds"][0]["predictions"]) == read_csv(unbroken["folds"][0]["predictions"])


@pytest.mark.parametrize("damage", ["truncated", "of another model"])
def test_a_damaged_checkpoint_starts_the_fold_again(cli, monkeypatch, damage):
    stop_after(monkeypatch, 1)
    cli.call("run", *TINY_CLASSES, "--out", "other")
    stop_after(monkeypatch, 1)
    cli.call("run", *TINY)
    (checkpoint,) = Path("runs").rglob("checkpoint.safetensors")
    (other,) = Path("other").rglob("checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000] if damage == "truncated" else other.read_bytes())
    assert "is damaged" in cli("run", *TINY).err
    assert predictions(cli.json("run", *TINY)) == predictions(cli.json("run", *TINY, "--out", "unbroken"))


def test_a_finished_run_is_returned_without_torch(cli):
    first = cli.json("run", *TINY, "--loss", "dyn-psl1:max=0.8,min=0.2")
    assert cli.json("run", *TINY, "--loss", "dyn-psl1:min=.20,max=0.8", "--fold", 1) == first
    assert "torch" not in imported_by("run", *TINY, "--loss", "dyn-psl1:max=0.8,min=0.2")
    assert cli.json(*first["command"].split()[1:]) == first
    assert "Epoch 1/2" in cli("run", *TINY, "--loss", "dyn-psl1:max=0.8,min=0.2", "--force").err


def test_each_option_makes_a_new_run_and_shows_in_its_name(cli):
    changes = {
        "lr=0.01": ["--lr", 0.01],
        "batch-size=8": ["--batch-size", 8],
        "optimizer=sgd": ["--optimizer", "sgd"],
        "crop=raw": ["--crop", "raw"],
        "(scratch": ["--recipe", "scratch"],
        "precision=fp32": ["--precision", "fp32"],
        "val-fraction=0.3": ["--val-fraction", 0.3],
        "psl1:alpha=0.4": ["--loss", "psl1:alpha=0.4"],
        "lenet:size=32": ["--model", "lenet:size=32"],
    }
    base = cli.json("run", *TINY)
    runs = {shown: cli.json("run", *TINY, *options) for shown, options in changes.items()}
    assert len({base["id"], *(run["id"] for run in runs.values())}) == len(changes) + 1
    assert all(shown in run["name"] for shown, run in runs.items())
    assert cli.json("run", *TINY, "--lr", 0.001, "--loss", "MSE", "--optimizer", "Adam")["id"] == base["id"]


def test_the_papers_schedule_keeps_its_proportions(cli):
    run = cli.json("run", *TINY, "--limit", 16, "--recipe", "paper", "--epochs", 8)
    assert [float(row["lr"]) for row in history(run)] == pytest.approx([1e-4] * 4 + [1e-5] * 2 + [1e-6] * 2)


def test_a_recipe_file_is_used_and_a_typo_in_it_is_refused(cli):
    write("mine.toml", '\ufeffepochs = 3\r\nsize = 20\r\nschedule = "linear"\r\nlr = 0.003\r\nbatch_size = 100\r\n')
    run = cli.json("run", *TINY[:4], "--recipe", "mine.toml")
    assert run["folds"][0]["size"] == 20
    assert [float(row["lr"]) for row in history(run)] == pytest.approx([0.003, 0.002, 0.001])
    write("mine.toml", "epochs = 3\nbatchsize = 4")
    assert "did you mean 'batch_size'?" in cli.refuses("run", *TINY, "--recipe", "mine.toml")


def test_a_regression_head_starts_at_the_training_mean(cli):
    ratings = trees.scut("data/scut")
    run = cli.json("run", "--model", "lenet", "--epochs", 1, "--lr", 1e-12)
    mean = np.mean([own.mean() for own in list(ratings.values())[:30]])
    assert list(predictions(run).values()) == pytest.approx([mean] * 20, abs=1e-5)


@pytest.mark.parametrize(("select", "column"), [("best-val", "val_pc"), ("best-test", "test_pc")])
def test_selection_picks_the_best_epoch(cli, select, column):
    write("wild.toml", "epochs = 8\nlr = 0.02")
    options = ("run", *TINY[:4], "--recipe", "wild.toml", "--val-fraction", 0.3, "--precision", "fp32")
    picked, last = cli.json(*options, "--select", select), cli.json(*options)
    curve = [float(row[column] or "nan") for row in history(picked)]
    assert picked["folds"][0]["epoch"] == np.nanargmax(curve) + 1
    assert "test_pc" not in history(last)[0]
    if select == "best-test":
        assert picked["metrics"]["pc"] == pytest.approx(np.nanmax(curve), abs=1e-6)
        assert picked["last_epoch_metrics"] == last["metrics"]
        weights = [load_file(Path(run["path"], "fold-1/weights.safetensors"))["head.weight"] for run in (picked, last)]
        assert np.array_equal(*weights)
    else:
        again = cli.json("score", picked["folds"][0]["predictions"], *TINY[:2], "--val-fraction", 0.3, "--tune")
        assert again["metrics"]["pc"] == pytest.approx(np.nanmax(curve), abs=1e-6)


def test_tune_never_predicts_the_test_split_and_cannot_be_published(cli):
    run = cli.json("run", *TINY, "--tune")
    (fold,) = cli.json("data", "splits", TINY[1])["folds"]
    assert set(predictions(run, "val")) < set(fold["train"])
    assert (predictions(run), run["official"]) == ({}, False)
    assert "--tune" in cli.refuses("publish", run["id"])
    assert "best-test" in cli.refuses("run", *TINY, "--tune", "--select", "best-test")


def test_folds_finish_on_their_own_and_add_up_to_the_whole_run(cli):
    options = ("run", *TINY, "--protocol", "5-fold")
    part = cli.json(*options, "--fold", 3)
    assert ([fold["fold"] for fold in part["folds"]], part["official"]) == ([3], False)
    assert "Fold 3" not in cli(*options).err
    whole = cli.json(*options)
    assert (whole["id"], whole["official"]) == (part["id"], True)
    assert predictions(whole) == predictions(cli.json(*options, "--out", "at-once"))


def test_two_processes_on_one_run_train_it_once(cli):
    processes = [start("run", *TINY, "--epochs", 20, "--json") for _ in range(2)]
    (out, err), (other_out, other_err) = (process.communicate() for process in processes)
    assert out == other_out != ""
    assert (err + other_err).count("Epoch 1/20") == 1


def test_a_last_batch_of_one_image_trains(cli):
    """At 32 pixels, this network's last feature map is 1 by 1, so one image is one value per channel."""
    options = ("run", *TINY, "--model", "timm:name=test_resnet,weights=none,size=32", "--limit", 17)
    assert cli.json(*options)["folds"][0]["n_train"] == 17
    assert "needs two images" in cli.refuses(*options, "--batch-size", 1)


@pytest.mark.parametrize("loss", ["mse", "dyn-psl1", "tukey"])
def test_divergence_stops_the_run_with_its_cause(cli, loss):
    assert "Training diverged" in cli.refuses("run", *TINY, "--loss", loss, "--optimizer", "sgd", "--lr", 1e12)
    assert not any(Path("runs").rglob("record.json"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_cuda_without_a_gpu_is_refused_even_for_a_finished_run(cli):
    cli("run", *TINY)
    assert "Cannot use --device cuda" in cli.refuses("run", *TINY, "--device", "cuda")
    assert "needs a CUDA device" in cli.refuses("run", *TINY, "--seed", 1, "--cuda-graph")


def test_a_long_run_says_so_and_names_the_quicker_recipe(cli, monkeypatch):
    monkeypatch.setattr(loop, "LONG_SECONDS", 0)
    assert "--recipe fast is much quicker" in cli("run", *TINY, "--recipe", "paper", "--batch-size", 8).err


def test_fp16_trains_with_a_loss_scale(cli):
    assert cli.json("run", *TINY, "--limit", 20, "--precision", "fp16")["folds"][0]["machine"]["precision"] == "fp16"
