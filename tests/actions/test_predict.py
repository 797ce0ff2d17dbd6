import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import fbpbench
import trees
from support import TINY, TINY_CLASSES, fresh, predictions, write

OWN = ("run", "--dataset", "table:file=own/r.csv", "--protocol", "80-20", "--recipe", "tiny", "--precision", "fp32")


@pytest.fixture
def own(cli):
    write("own/r.csv", "".join(f"{name},{score}\n" for name, score in trees.photos("own", 40).items()))


def predicted(cli, run, *arguments):
    return {
        Path(row["file"]).name: row.get("prediction") for row in cli.json("predict", run, *arguments)["predictions"]
    }


@pytest.mark.parametrize("model", [["lenet"], ["probe:name=test_resnet,weights=none,size=32"]])
def test_predict_repeats_the_runs_own_predictions(cli, own, model):
    run = cli.json(*(OWN if model == ["lenet"] else OWN[:5] + OWN[7:]), "--model", *model)
    scores = predicted(cli, run["id"], "own")
    assert len(scores) == 40
    assert {id: scores[id] for id in predictions(run)} == pytest.approx(predictions(run), abs=1e-3)


def test_a_moved_fusion_predicts_without_its_members_or_its_data(cli, own):
    members = [cli.json(*OWN, "--model", f"lenet:size={size}", "--val-fraction", 0.3)["id"] for size in (24, 32, 40)]
    inner = cli.json("fuse", *members[:2])["id"]
    fused = cli.json("fuse", inner, members[2], "--fusion", "fuzzy-pso:iterations=20")
    expected = predictions(fused)
    shutil.move(fused["path"], "moved")
    shutil.rmtree("runs")
    Path("own/r.csv").unlink()
    scores = predicted(cli, "moved", "own")
    assert {id: scores[id] for id in expected} == pytest.approx(expected, abs=1e-4)
    record = json.loads(Path("moved/record.json").read_text())
    record["folds"][0]["fitted"] = {"other": [1.0]}
    write("moved/record.json", json.dumps(record))
    assert "does not suit its fusion" in cli.refuses("predict", "moved", "own")


def test_one_bad_file_does_not_stop_the_rest_and_names_stay_text(cli, own):
    run = cli.json(*OWN, "--model", "lenet")["id"]
    shutil.copy("own/face 00.png", "=顔 Привет.png")
    write("broken.jpg", "not an image")
    files = ["broken.jpg", "=顔 Привет.png", "gone.png"]
    result = cli("predict", run, *files, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(result.out)))
    assert [(row["file"], bool(row["prediction"]), bool(row["error"])) for row in rows] == [
        ("broken.jpg", False, True),
        ("'=顔 Привет.png", True, False),
        ("gone.png", False, True),
    ]
    assert "not for judging people" in result.err
    assert "\\u9854" in fresh("predict", run, *files, PYTHONIOENCODING="ascii").stdout
    plain_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "ε-error" in fresh("show", run, **plain_locale).stdout
    cli("predict", run, "broken.jpg", status=1)


def test_classes_come_with_probabilities(cli):
    run = cli.json("run", *TINY_CLASSES, "--crop", "raw")
    (row,) = cli.json("predict", run["id"], trees.save("a.png", trees.faces(1)[0].image))["predictions"]
    assert row["prediction"] == max(row["probabilities"], key=row["probabilities"].get)
    assert sum(row["probabilities"].values()) == pytest.approx(1)


def test_load_returns_the_module_with_its_preprocessing(cli, own):
    run = cli.json(*OWN, "--model", "lenet")
    id, expected = next(iter(predictions(run).items()))
    loaded = fbpbench.load(run["id"])
    assert isinstance(loaded.module, torch.nn.Module)
    assert loaded.preprocessing.size == 48
    assert loaded.module(loaded.prepare(f"own/{id}")).item() == pytest.approx(expected, abs=1e-4)


def test_a_folder_from_a_stranger_runs_no_code_and_reads_nothing_outside(cli):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    run = cli.json("run", *TINY, "--crop", "raw")
    weights, photo = Path(run["path"], "fold-1/weights.safetensors"), trees.save("a.png", trees.faces(1)[0].image)
    weights.rename("outside")
    weights.symlink_to(Path("outside").absolute())
    assert "outside the run's folder" in cli.refuses("predict", run["id"], photo)
    weights.unlink()
    weights.write_bytes(pickle.dumps(Trap()))
    assert "damaged or are not fbpbench's" in cli.refuses("predict", run["id"], photo)
    assert not Path("sprung").exists()
    record = Path(run["path"], "record.json")
    write(record, record.read_text().replace(run["id"], "../../../etc"))
    assert "is damaged" in cli.refuses("publish", run["path"])


@pytest.fixture(scope="module")
def real_run(real_scut, tmp_path_factory):
    workspace = fbpbench.Workspace(real_scut, tmp_path_factory.mktemp("runs"))
    return fbpbench.run("lenet", recipe="scratch", epochs=4, workspace=workspace)


def test_without_landmarks_predict_comes_close_to_the_runs_own_score(cli, real_scut, real_run, detector):
    stored = predictions(real_run.summary())
    ids = sorted(stored)[::4][:500]
    labels = dict(map(str.split, (real_scut / "train_test_files/All_labels.txt").read_text().splitlines()))
    shutil.copytree(real_run.path, "moved")
    rows = json.loads(fresh("predict", "moved", *(real_scut / "Images" / id for id in ids), "--json").stdout)[
        "predictions"
    ]
    true = [float(labels[id]) for id in ids]
    own, found = np.corrcoef(true, [[stored[id] for id in ids], [row["prediction"] for row in rows]])[0, 1:]
    assert own > 0.7
    assert found == pytest.approx(own, abs=0.01)


def test_phone_photos_and_other_formats_score_as_the_plain_image(cli, real_scut, real_run, detector):
    face, other = (Image.open(real_scut / f"Images/{name}.jpg") for name in ("AF10", "CM10"))
    Path("in").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    canvas = Image.new("RGB", (6000, 8000), "white")
    canvas.paste(face.resize((3500, 3500)), (1200, 2000))
    canvas.transpose(Image.Transpose.ROTATE_90).save("in/phone.JPG", exif=exif)
    face.save("in/plain.png")
    face.save("in/lossless.webp", lossless=True)
    face.convert("RGBA").save("in/alpha.png")
    face.convert("CMYK").save("in/cmyk.jpg", quality=98)
    face.convert("L").save("in/grey.png")
    Image.fromarray(np.asarray(face.convert("L"), np.uint16) * 257).save("in/grey16.png")
    pair = Image.new("RGB", (600, 350), "white")
    pair.paste(other.resize((220, 220)), (0, 60))
    pair.paste(face, (250, 0))
    pair.save("in/pair.png")
    Image.new("RGB", (900, 600), "teal").save("in/nobody.png")

    rows = {Path(row["file"]).stem: row for row in cli.json("predict", real_run.path, "in")["predictions"]}
    score = {name: row.get("prediction") for name, row in rows.items()}
    assert [score["lossless"], score["alpha"]] == pytest.approx([score["plain"]] * 2, abs=0.01)
    assert score["grey16"] == pytest.approx(score["grey"], abs=0.01)
    prepare = fbpbench.load(real_run).prepare
    files = ["in/plain.png", "in/phone.JPG", "in/cmyk.jpg", "in/pair.png", real_scut / "Images/CM10.jpg"]
    *same_face, other_face = np.corrcoef([prepare(file).numpy().ravel() for file in files])[0, 1:]
    assert min(same_face) > 0.8 > other_face
    assert (rows["pair"]["faces"], rows["phone"]["faces"]) == (2, 1)
    assert "No face found" in rows["nobody"]["error"]
