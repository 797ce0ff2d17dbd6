import os
import shutil
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fbpbench
import trees
from fbpbench_datasets.scut_fbp5500 import read_landmarks
from support import predictions, write

RUN = ("run", "--model", "lenet", "--epochs", 1)
HOME = Path("data/unpacked/SCUT-FBP5500_v2")
TEST_LIST = HOME / trees.SPLIT / "test.txt"


@pytest.fixture
def ratings(cli):
    return trees.scut(HOME)


def test_both_protocols_follow_the_lists(cli, ratings):
    names = list(ratings)
    assert cli.json("data", "splits", "scut-fbp5500")["folds"] == [
        {"fold": 1, "train": sorted(names[:30]), "val": [], "test": sorted(names[30:])}
    ]
    folds = cli.json("data", "splits", "scut-fbp5500", "--protocol", "5-fold")["folds"]
    assert [fold["test"] for fold in folds] == [sorted(names[fold::5]) for fold in range(5)]
    assert cli.json("plugin", "check", "scut-fbp5500")["ok"]


def test_a_run_follows_the_papers_recipe_and_an_incomplete_copy_is_not_official(cli, ratings):
    run = cli.json(*RUN)
    assert (run["dataset"], run["protocol"], run["selection"], run["official"]) == (
        "scut-fbp5500",
        "60-40",
        "last",
        False,
    )
    settings = run["training"]["settings"]
    assert [settings[key] for key in ("optimizer", "lr", "batch_size", "rotate", "flip")] == [
        "adam",
        1e-4,
        15,
        5,
        False,
    ]


@pytest.mark.parametrize("spelling", ["split_of_60%training_and_40%testing", "split_of_60training and 40testing"])
def test_moved_and_renamed_data_is_the_same_run(cli, ratings, spelling):
    first = cli.json(*RUN)
    TEST_LIST.parent.rename(TEST_LIST.parent.with_name(spelling))
    (HOME / "facial landmark").rename(HOME / "Facial_Landmark")
    HOME.rename("elsewhere")
    assert cli.json(*RUN, "--data-root", "elsewhere")["id"] == first["id"]


def test_lists_saved_on_windows_are_the_same_run(cli, ratings):
    first = cli.json(*RUN)
    TEST_LIST.write_bytes(
        ("\n" + TEST_LIST.read_text().lower().replace(" ", "\t") + "\n\n").replace("\n", "\r\n").encode("utf-16")
    )
    assert cli.json(*RUN)["id"] == first["id"]


def test_an_image_with_an_empty_landmark_file_is_kept_and_named(cli, ratings):
    (HOME / "facial landmark/CM12.pts").write_bytes(bytes(4))
    run = cli.json(*RUN)
    assert "CM12.jpg" in predictions(run)
    assert run["folds"][0]["guessed_crops"] == ["CM12.jpg"]


def test_without_ratings_only_epsilon_is_lost(cli, ratings):
    full = cli.json(*RUN)
    (HOME / "All_Ratings.xlsx").unlink()
    bare = cli.json(*RUN)
    assert bare["table"] == full["table"]
    assert bare["metrics"] == full["metrics"] | {"epsilon": None} != full["metrics"]


def test_without_landmarks_the_other_crops_are_named_and_work(cli, ratings):
    shutil.rmtree(HOME / "facial landmark")
    assert "--crop detect and --crop raw work" in cli.refuses(*RUN)
    assert cli.json(*RUN, "--crop", "raw")["name"] == "lenet + mse (epochs=1, crop=raw)"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: shutil.rmtree("data"), "Cannot find scut-fbp5500: looked under"),
        (lambda: os.truncate(HOME / "Images/AF2.jpg", 800), "AF2.jpg: image file is truncated"),
        (lambda: os.truncate(HOME / "Images/AF2.jpg", 0), "AF2.jpg: it is not in a known format"),
        (lambda: os.truncate(HOME / "facial landmark/AF2.pts", 300), "AF2.pts is truncated or damaged"),
        (lambda: os.truncate(HOME / "All_Ratings.xlsx", 300), "Cannot read the workbook"),
        (lambda: (HOME / "Images/AF2.jpg").unlink(), "1 missing image(s): " + str(HOME / "Images/AF2.jpg")),
        (lambda: TEST_LIST.unlink(), "the split list test.txt"),
        (lambda: write(TEST_LIST, "fty12.jpg 3.1\nmtw7.jpg 2.2\n"), "split list of the older release"),
        (lambda: write(TEST_LIST, TEST_LIST.read_text() + "AF1.jpg 4.99\n"), "in another list"),
        (lambda: write(TEST_LIST, TEST_LIST.read_text() + "AF99.jpg\n"), "line 21"),
        (lambda: write(TEST_LIST, TEST_LIST.with_name("train.txt").read_text()), "Splits must not overlap"),
        (lambda: shutil.copytree(HOME, HOME.with_name("copy")), "Point --data-root at one copy"),
    ],
)
def test_damage_gets_one_message(cli, ratings, damage, message):
    damage()
    assert message in cli.refuses(*RUN)
    assert not list(Path("runs").rglob("record.json"))


def test_data_check_reports_every_fault_at_once(cli, ratings):
    assert cli.json("data", "check", "scut-fbp5500")["ok"]
    (HOME / "Images/AF2.jpg").unlink()
    os.truncate(HOME / "Images/AF3.jpg", 800)
    shutil.copy(HOME / "Images/AF1.jpg", HOME / "Images/CM12.jpg")
    report = cli.json("data", "check", "scut-fbp5500", status=1)
    assert (report["missing"], list(report["unreadable"])) == (["AF2.jpg"], ["AF3.jpg"])
    assert (report["duplicates"], report["across_splits"]) == ([["AF1.jpg", "CM12.jpg"]], ["CM12.jpg"])


@given(st.lists(st.floats(-500, 500, width=32), min_size=172, max_size=172), st.integers(0, 691))
def test_a_landmark_file_is_read_whole_or_refused(tmp_path_factory, numbers, length):
    path = tmp_path_factory.getbasetemp() / "AF1.pts"
    path.write_bytes(struct.pack("<i172f", 86, *numbers))
    assert read_landmarks(path).ravel().tolist() == numbers
    os.truncate(path, length)
    with pytest.raises(fbpbench.InputError):
        read_landmarks(path)


@pytest.mark.parametrize(("protocol", "sizes"), [("60-40", [(3300, 2200)]), ("5-fold", [(4400, 1100)] * 5)])
def test_the_real_dataset_is_official(cli, real_scut, protocol, sizes):
    run = cli.json("run", "--model", "geometric-linear", "--protocol", protocol, "--data-root", real_scut)
    assert [(fold["n_train"], fold["n_test"]) for fold in run["folds"]] == sizes
    assert run["official"]
    assert run["metrics"]["pc"] > 0.55
    assert {name: group["n"] for name, group in run["subgroups"]["subgroup"].items()}.keys() == {"AF", "AM", "CF", "CM"}
