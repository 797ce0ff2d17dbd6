import bz2
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fbpbench
import trees
from fbpbench.data.sampling import Sampling
from support import read_csv, write


def labels(dataset):
    data = fbpbench.Workspace().data(Sampling(dataset=dataset)).dataset
    return {sample.id: data.classes[sample.target] for sample in data.samples}


def train_and_fuse(cli, dataset):
    runs = [
        cli.json("run", "--dataset", dataset, "--model", "lenet", "--epochs", 1, "--optimizer", name)
        for name in ("adam", "sgd")
    ]
    return cli.json("fuse", *(run["id"] for run in runs), "--fusion", "fuzzy-pso:iterations=10")


def test_ckplus_takes_the_first_and_last_three_frames_of_labelled_sequences(cli):
    expected = trees.ckplus("data/CK+")
    assert labels("ckplus") == expected
    assert labels("ckplus:classes=7") == {id: name for id, name in expected.items() if name != "neutral"}
    assert set(labels("ckplus:classes=6").values()) == set(expected.values()) - {"neutral", "contempt"}
    assert cli.json("plugin", "check", "ckplus")["ok"]


def test_ckplus_folds_deal_out_sorted_subjects(cli):
    trees.ckplus("data/CK+")
    folds = [
        {split: {id[:4] for id in fold[split]} for split in ("train", "val", "test")}
        for fold in cli.json("data", "splits", "ckplus")["folds"]
    ]
    assert (folds[0]["test"], folds[0]["val"]) == ({"S005", "S015"}, {"S006", "S016"})
    assert (folds[9]["test"], folds[9]["val"]) == ({"S014"}, {"S005", "S015"})
    assert all(sum(map(len, fold.values())) == 12 for fold in folds)


def test_ckplus_needs_no_other_option_and_fuses(cli):
    expected = trees.ckplus("data/CK+")
    run = cli.json("run", "--dataset", "ckplus", "--model", "lenet", "--fold", 1)
    assert (run["name"], run["leaky"]) == ("lenet + cross-entropy", False)
    fused = train_and_fuse(cli, "ckplus")
    assert (len(fused["folds"]), np.sum(fused["confusion"])) == (10, len(expected))
    first = read_csv(fused["folds"][0]["predictions"])[0]
    assert list(first) == ["id", "split", "prediction", *fused["classes"]]
    assert sum(float(first[name]) for name in fused["classes"]) == pytest.approx(1)


def test_the_random_protocol_is_marked_as_leaky(cli):
    trees.ckplus("data/CK+")
    assert cli.json(
        "run", "--dataset", "ckplus", "--protocol", "10-fold-random", "--model", "lenet", "--epochs", 1, "--fold", 1
    )["leaky"]
    assert "leaky" in cli("leaderboard", "--results", "runs").out


def test_ck48_present_twice_is_read_once_and_gets_its_own_table(cli):
    expected = {id: name for id, name in trees.ckplus("full").items() if name != "neutral"}
    for number, (id, name) in enumerate(expected.items()):
        trees.save(f"data/CK+48/{name.replace('happiness', 'happy')}/{id}", np.full((48, 48), number, np.uint8))
    shutil.copytree("data/CK+48", "data/ck/CK+48")
    assert labels("ckplus") == expected
    small, full = (cli.json("data", "check", "ckplus:classes=7", "--data-root", root) for root in ("data", "full"))
    assert small["folds"] == full["folds"]
    assert small["digest"] != full["digest"]


def test_ckplus_damage_gets_one_message(cli):
    trees.ckplus("data/CK+")
    os.truncate("data/CK+/Landmarks/S006/001/S006_001_00000005_landmarks.txt", 100)
    assert "truncated or damaged" in cli.refuses("data", "splits", "ckplus")
    write("data/CK+/Emotion/S005/001/S005_001_00000005_emotion.txt", "   9.0000000e+00\n")
    assert "emotion code from 0 to 7" in cli.refuses("data", "splits", "ckplus")
    shutil.rmtree("data/CK+/Emotion")
    assert "_emotion.txt" in cli.refuses("data", "splits", "ckplus")


def test_ckextended_is_never_taken_for_either_dataset(cli):
    write("data/ckextended.csv", "emotion,pixels,Usage\n" + f"7,{trees.fer_rows(1)[0][1]},Training\n")
    assert "cannot give subject-disjoint folds" in cli.refuses("data", "splits", "ckplus")
    assert "is CK+, not FER2013" in cli.refuses("data", "splits", "fer2013")
    Path("data/ckextended.csv").rename("data/fer2013.csv")
    assert "not FER2013" in cli.refuses("data", "splits", "fer2013")


def test_multipie_labels_come_from_session_and_recording(cli):
    trees.multipie("data/pie", sessions=(1, 2, 3, 4), shots=(7,))
    seven = [name for id, name in sorted(labels("multipie").items()) if id.startswith("001")]
    assert seven == [
        "neutral",
        "happy",
        "neutral",
        "surprise",
        "squint",
        "neutral",
        "smiling",
        "disgust",
        "neutral",
        "neutral",
        "scream",
    ]
    assert set(labels("multipie:classes=6").values()) == set(seven) - {"happy", "smiling"} | {"smile"}


def test_listing_multipie_opens_no_other_cameras_folder(cli, monkeypatch):
    trees.multipie("data/pie")
    opened, scandir = set(), os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: opened.add(Path(path).name) or scandir(path))
    assert len(labels("multipie")) == 10 * 8 * 2
    assert "05_1" in opened
    assert not opened & {"05_0", "highres"}
    assert {id[-6:-4] for id in labels("multipie:shots=0-3+7")} == {"07"}


def test_multipie_as_distributed_trains_and_fuses(cli, detector):
    trees.multipie("data/pie")
    fused = train_and_fuse(cli, "multipie")
    assert np.sum(fused["confusion"], axis=1).tolist() == [60, 20, 20, 20, 20, 20, 0]
    assert not fused["official"]
    assert cli.json("plugin", "check", "multipie")["ok"]


def test_a_flat_copy_of_one_session_says_so_and_trains(cli):
    trees.multipie("data/pie", flat=True, sessions=(1,))
    assert "only 2 of the 7 expressions: neutral, happy" in cli("data", "splits", "multipie").err
    assert np.sum(train_and_fuse(cli, "multipie")["confusion"]) == 40


def test_every_form_of_fer2013_gives_the_same_samples(cli):
    rows = trees.fer_rows()
    text = "emotion,pixels,Usage\n" + "".join(f"{code},{pixels},{usage}\n" for code, pixels, usage in rows)
    write("plain/fer2013/fer2013.csv", text)
    write("plain/fer2013new.csv", "Usage,Image name,neutral\n")
    write("icml/icml_face_data.csv", "emotion, Usage, pixels\n" + "".join(f'{c},{u},"{p}"\r\n' for c, p, u in rows))
    write("excel/FER2013.CSV", "\ufeff" + text.replace(",", ";"))
    write("packed/fer2013.csv.bz2", "").write_bytes(bz2.compress(text.encode()))
    with zipfile.ZipFile(write("zipped/fer2013.csv.zip", ""), "w") as archive:
        archive.writestr("fer2013.csv", text)
    names = ["anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral"]
    for root in ("plain", "icml", "excel", "packed", "zipped"):
        data = fbpbench.Workspace(root).data(Sampling(dataset="fer2013"))
        read = [
            (data.dataset.classes[s.target], " ".join(map(str, s.image.ravel())), s.id[:-6])
            for s in data.dataset.samples
        ]
        assert read == [(names[code], pixels, usage) for code, pixels, usage in rows]
        assert {id[:-6] for id in data.folds[1].val} == {"PublicTest"}
        assert {id[:-6] for id in data.folds[1].test} == {"PrivateTest"}
    assert cli.json("plugin", "check", "fer2013", "--data-root", "plain")["ok"]
    write("short/fer2013.csv", text.replace(rows[3][1], rows[3][1][:500]))
    assert "line 5: expected 2304 pixels" in cli.refuses("data", "splits", "fer2013", "--data-root", "short")


def test_the_real_fer2013_has_test_images_that_occur_in_training(cli, real_fer):
    report = cli.json("data", "check", "fer2013", "--data-root", real_fer)
    assert any(id.startswith("PrivateTest") for id in report["across_splits"])
    assert max(report["classes"], key=report["classes"].get) == "happiness"
