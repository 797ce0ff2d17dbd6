import errno
import json
import os
import shutil
from pathlib import Path

import pytest

import trees
from support import TINY, predictions, write


def test_json_has_the_fixed_keys(cli):
    run = cli.json("run", *TINY)
    assert {"id", "name", "path", "dataset", "protocol", "selection", "official", "seconds", "metrics"} < run.keys()
    assert {"fold", "n_train", "n_test", "metrics", "predictions"} < run["folds"][0].keys()
    assert Path(run["folds"][0]["predictions"]).read_text().startswith("id,split,prediction\n")
    assert cli.json("show", run["id"][:4]) == run
    assert [row["id"] for row in cli.json("list", "runs")["runs"]] == [run["id"]]
    assert "No finished run zz" in cli.refuses("show", "zz")
    assert "\x1b" not in cli.refuses("show", "\x1b[2J")


def test_a_record_holds_no_absolute_path(cli, tmp_path, monkeypatch):
    write("own/r.csv", "".join(f"{tmp_path / 'own' / name},{score}\n" for name, score in trees.photos("own").items()))
    write("own/recipe.toml", "epochs = 1")
    Path("work").mkdir()
    monkeypatch.chdir("work")
    run = cli.json(
        "run",
        "--model",
        "lenet",
        "--dataset",
        f"table:file={tmp_path}/own/r.csv",
        "--recipe",
        tmp_path / "own/recipe.toml",
    )
    assert not [file for file in Path(run["path"]).rglob("*.*") if tmp_path.name.encode() in file.read_bytes()]
    assert "face 00.png" in predictions(run)


def test_a_damaged_record_is_rebuilt_without_training(cli):
    run = cli.json("run", *TINY)
    os.truncate(Path(run["path"], "record.json"), 100)
    assert "Repeat its command" in cli.refuses("show", run["id"])
    assert "damaged" in cli("list", "runs").out
    assert "Epoch" not in cli("run", *TINY).err
    assert cli.json("show", run["id"]) == run


def test_a_record_from_a_newer_release_is_left_alone(cli):
    record = Path(cli.json("run", *TINY)["path"], "record.json")
    newer = json.dumps(json.loads(record.read_text()) | {"format": 99})
    write(record, newer)
    assert "Upgrade fbpbench" in cli.refuses("run", *TINY, "--force")
    assert record.read_text() == newer


def test_a_full_disk_gets_one_message_and_loses_nothing(cli, monkeypatch):
    run = cli.json("run", *TINY)

    def full(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("fbpbench.training.checkpoints.save_file", full)
        assert "No space left on device" in cli.refuses("run", *TINY, "--force")
    assert cli.json("run", *TINY) == run
    assert not list(Path("runs").rglob(".part-*"))


def test_publishing_copies_no_weights_and_never_replaces_other_predictions_unasked(cli):
    run = cli.json("run", *TINY)
    cli("publish", run["id"])
    cli("publish", run["id"])
    folder = Path("leaderboards/results", run["id"])
    assert sorted(file.name for file in folder.rglob("*.*")) == ["predictions.csv", "record.json"]
    record = json.loads((folder / "record.json").read_text())
    record["folds"][0]["files"]["predictions.csv"] = "0" * 64
    write(folder / "record.json", json.dumps(record))
    assert "--force" in cli.refuses("publish", run["id"])
    cli("publish", run["id"], "--force")
    assert cli.json("show", folder)["metrics"] == run["metrics"]


def test_publishing_asks_before_it_exposes_a_users_file_names(cli):
    write("own/r.csv", "".join(f"{name},{score}\n" for name, score in trees.photos("own").items()))
    run = cli.json("run", "--model", "lenet", "--recipe", "tiny", "--dataset", "table:file=own/r.csv", "--fold", 1)
    assert "--yes" in cli.refuses("publish", run["id"])
    assert not Path("leaderboards").exists()
    cli("publish", run["id"], "--yes")


def test_a_run_folder_of_format_1_opens_whole(cli):
    """The fixture was made by this product from generated data. Every later release must pass this."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", "runs")
    (folder,) = Path("runs").iterdir()
    run = cli.json("show", folder, "--plots")
    assert cli.json("leaderboard", "--results", "runs")["tables"][0]["rows"][0]["metrics"] == run["metrics"]
    cli("leaderboard", "--results", "runs", "--check")
    again = cli.json("evaluate", folder, "--dataset", "synthetic:samples=40")
    assert predictions(again) == pytest.approx(predictions(run), abs=1e-3)
