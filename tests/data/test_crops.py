import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import fbpbench
import trees
from fbpbench.data import detection
from fbpbench.data.alignment import cut, landmark_box
from fbpbench.data.crops import on_all_cores
from fbpbench.data.images import read_image
from fbpbench.data.sampling import Sampling
from support import predictions

SCUT = ("run", "--model", "lenet", "--epochs", 1)


@pytest.mark.parametrize("degrees", [0, 25, -40])
@pytest.mark.parametrize("eyes", [((0,), (1,)), ((1,), (0,))])
def test_alignment_levels_the_eyes_and_frames_the_face_as_the_paper_does(degrees, eyes):
    """Eyes 60 apart in a face 160 wide, and the chin 100 below them, so the top is 60 above."""
    angle = np.radians(degrees)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points = np.array([[-30, 0], [30, 0], [-80, 20], [80, 20], [0, 100]]) @ turn + (200, 180)
    image = Image.new("RGB", (400, 400))
    for (x, y), colour in zip(points, ["red", "lime"], strict=False):
        ImageDraw.Draw(image).ellipse([x - 5, y - 5, x + 5, y + 5], fill=colour)
    crop = cut(np.asarray(image), landmark_box(points, eyes), 80)
    found = [np.argwhere(crop[..., channel] > 128).mean(axis=0)[::-1] + 0.5 for channel in (0, 1)]
    assert np.array(found) == pytest.approx(np.array([[25, 30], [55, 30]]), abs=0.8)


def test_runs_share_one_cache_and_a_damaged_one_is_rebuilt(cli, monkeypatch):
    monkeypatch.setenv("FBPBENCH_CACHE", "cache")
    trees.scut("data/scut")
    first = cli.json(*SCUT)
    cli(*SCUT, "--protocol", "5-fold", "--fold", 1)
    (file,) = Path("cache/crops").glob("*.uint8")
    os.truncate(file, 1000)
    for hashes in Path("cache").glob("[hp]*/*"):
        os.truncate(hashes, 5)
    assert predictions(cli.json(*SCUT, "--force", "--out", "again")) == predictions(first)


def test_an_image_changed_in_place_is_noticed_even_with_its_size_and_mtime_kept(cli, monkeypatch):
    monkeypatch.setattr("fbpbench.cache.SETTLED_NS", 0)
    trees.scut("data/scut")
    image = Path("data/scut/Images/AF1.jpg")
    first, stat = cli.json(*SCUT), image.stat()
    content = bytearray(image.read_bytes())
    content[30] += 40  # In the quantisation table.
    image.write_bytes(content)
    os.utime(image, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    second = cli.json(*SCUT)
    assert second["id"] != first["id"]
    assert predictions(second) != predictions(first)


def test_an_image_without_a_face_is_kept_and_counted(cli, detector):
    for number in range(10):
        trees.save(f"own/{'ab'[number % 2]}/{number}.png", np.full((60, 60, 3), 20 * number, np.uint8))
    run = cli.json(*SCUT, "--dataset", "folder:root=own", "--protocol", "80-20", "--crop", "detect", "--recipe", "tiny")
    (fold,) = run["folds"]
    assert (fold["n_train"] + fold["n_test"], len(fold["guessed_crops"])) == (10, 10)


def test_the_detectors_constants_are_those_fitted_on_the_training_images(real_scut, detector):
    data, file = fbpbench.Workspace(real_scut).data(Sampling()), detection.detector_file()

    def pair(id):
        sample = data.samples[id]
        return detection.detect(read_image(sample.image), file)[0], landmark_box(sample.landmarks, data.dataset.eyes)

    fitted = detection.fit_sides(on_all_cores(pair, data.folds[1].train))
    assert fitted == pytest.approx(detection.SIDES, abs=0.01), f"SIDES = {fitted.round(3).tolist()}"


def test_a_preview_has_a_tile_for_each_sample_named(cli):
    trees.scut("data/scut")
    sheet = Image.open(cli.json("data", "preview", "scut-fbp5500", "af1", "CM2.jpg", "AM3")["path"])
    assert sheet.size == (3 * 144, 160)
    assert "No sample 'AF999'" in cli.refuses("data", "preview", "scut-fbp5500", "AF999")


def test_an_image_past_the_pixel_limit_is_refused_unread(tmp_path):
    Image.new("1", (14_000, 14_000)).save(tmp_path / "huge.png")
    with pytest.raises(fbpbench.InputError, match="over 170 megapixels"):
        read_image(tmp_path / "huge.png")
