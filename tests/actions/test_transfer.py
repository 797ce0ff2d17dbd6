"""`evaluate` and `run --init`."""

import shlex

import numpy as np
import pytest

import trees
from support import TINY, TINY_CLASSES, imported_by, predictions, write

SOURCE = ("run", "--dataset", "synthetic", "--model", "lenet")
OTHER = ("--dataset", "synthetic:samples=120,seed=7")


def test_evaluating_on_its_own_data_repeats_a_runs_folds(cli):
    run = cli.json("run", *TINY, "--protocol", "5-fold", "--precision", "fp32")
    again = cli.json("evaluate", run["id"], *TINY[:2], "--protocol", "5-fold")
    assert predictions(again) == pytest.approx(predictions(run), abs=1e-5)
    assert "was trained on" in cli.refuses("evaluate", run["id"], *TINY[:2], "--protocol", "60-40")


def test_an_evaluations_command_finds_it_again_without_torch(cli):
    result = cli.json("evaluate", cli.json("run", *TINY)["id"], *OTHER, "--precision", "fp32")
    command = shlex.split(result["command"])[1:]
    assert cli.json(*command) == result
    assert "torch" not in imported_by(*command)


def test_a_run_scores_other_data_in_a_table_of_its_own(cli):
    result = cli.json("evaluate", cli.json(*SOURCE)["id"], *OTHER)
    assert result["metrics"]["pc"] > 0.8
    assert result["metrics"]["mae"] < 0.4
    cli("run", *TINY, *OTHER)
    assert [len(table["rows"]) for table in cli.json("leaderboard", "--results", "runs")["tables"]] == [1, 1, 1]
    assert "classification dataset" in cli.refuses("evaluate", result["members"][0]["id"], *TINY_CLASSES[:2])


def test_across_scales_only_correlations_are_reported(cli):
    source, scores = cli.json(*SOURCE, "--crop", "raw")["id"], trees.photos("own", 40)

    def metrics(factor):
        write("own/r.csv", "image,score\n" + "".join(f"{name},{factor * score}\n" for name, score in scores.items()))
        return cli.json("evaluate", source, "--dataset", "table:file=own/r.csv")["metrics"]

    same, other = metrics(1), metrics(20)
    assert same["mae"] is not None
    assert other == pytest.approx(same | {"mae": None, "rmse": None})


def test_classes_are_matched_by_name(cli):
    source = cli.json("run", "--dataset", "synthetic-expressions", "--model", "lenet", "--crop", "raw", "--epochs", 10)[
        "id"
    ]
    folders = {0: "bored", 1: "Happy", 4: "surprise"}
    for face in trees.faces(100, classes=True):
        if face.target in folders:
            trees.save(f"own/{folders[face.target]}/{face.id}.png", face.image)
    result = cli.json("evaluate", source, "--dataset", "folder:root=own")
    assert result["classes"] == ["bored", "happy", "surprise"]
    bored, happy, surprise = np.diagonal(result["confusion"])
    assert bored == 0
    assert min(happy, surprise) >= 16


def test_init_starts_from_the_runs_weights(cli):
    source = cli.json(*SOURCE)["id"]
    options = ("run", *OTHER, "--epochs", 1, "--lr", 1e-5, "--limit", 24)
    tuned, cold = cli.json(*options, "--init", source), cli.json(*options, "--model", "lenet")
    assert tuned["metrics"]["rmse"] < 0.6 * cold["metrics"]["rmse"]
    assert f"init={source}" in tuned["name"]
    assert "do not fit" in cli.refuses(*options, "--init", source, "--model", "alexnet")
    assert (
        cli.json("run", "--dataset", "synthetic-expressions:samples=80,seed=3", "--init", source)["task"]
        == "classification"
    )


def test_init_refuses_a_run_that_saw_the_new_test_images_even_through_another(cli):
    source = cli.json("run", *TINY)["id"]
    assert "was trained on" in cli.refuses("run", *TINY, "--split-seed", 1, "--init", source)
    child = cli.json("run", *TINY, *OTHER, "--init", source)["id"]
    assert "was trained on" in cli.refuses("run", *TINY, "--split-seed", 1, "--init", child)
