"""Seeded properties of split lists, landmark text and file names: read as written, or refused with a message."""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import fbpbench
from fbpbench_datasets import ckplus, multipie, scut_fbp5500
from support import Cli, write

scut_names = st.builds("{}{}".format, st.sampled_from(["AF", "AM", "CF", "CM"]), st.integers(1, 2000))
scores = st.integers(1_000_000, 5_000_000).map(lambda millionths: millionths / 1e6)
noise = st.text("AFS015_-.,;e \t\n\r\"'#\0٣²", max_size=30)


@contextlib.contextmanager
def tree(files):
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            write(Path(root, name), text)
        yield Path(root)


def is_read_or_refused(dataset, files):
    with tree(files) as root:
        result = Cli().call("data", "splits", dataset, "--data-root", root, "--json")
    assert (
        json.loads(result.out)["folds"]
        if result.status == 0
        else (result.status, result.err.count("Error: ")) == (2, 1)
    )


@given(
    st.dictionaries(scut_names, scores, min_size=2, max_size=9),
    st.sampled_from(["{}.jpg", "{}.JPG", "Images/{}.jpg", "Images\\{}.jpg", "{}.png"]),
    st.sampled_from([" ", "   ", "\t", ",", ";"]),
    st.sampled_from(["\n", "\r\n", "\r", " \n", "\n\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_a_split_list_is_read_however_it_was_saved(labels, spelling, separator, end, mark):
    lines = [f"{spelling.format(name)}{separator}{score}" for name, score in labels.items()]
    files = {"Images/AF1.jpg": "", "train.txt": mark + end.join(lines[1:]) + end, "test.txt": mark + lines[0]}
    with tree(files) as root:
        dataset = scut_fbp5500.load(fbpbench.Request(root, "60-40", 0))
    assert {sample.id: sample.target for sample in dataset.samples} == {f"{n}.jpg": s for n, s in labels.items()}
    assert list(dataset.folds[0].test) == [f"{next(iter(labels))}.jpg"]


@given(noise, noise)
def test_any_split_list_is_read_or_refused(before, after):
    files = {"Images/AF1.jpg": "", "train.txt": "AF1.jpg 2\nAF2.jpg 3\n", "test.txt": f"{before}AF3.jpg 4{after}"}
    is_read_or_refused("scut-fbp5500", files)


def ck_files(subject, sequence, frames, code):
    stems = [f"S{subject:03}_{sequence:03}_{frame:08}" for frame in sorted(frames)]
    return stems, {f"images/{stem}.png": "" for stem in stems} | {f"Emotion/{stems[-1]}_emotion.txt": f" {code:.7e}\n"}


TEN_SUBJECTS = {name: text for n in range(990, 1000) for name, text in ck_files(n, 1, [1, 2], n % 2 + 1)[1].items()}


@given(
    st.integers(0, 989),
    st.integers(0, 999),
    st.sets(st.integers(0, 10**8 - 1), min_size=4, max_size=8),
    st.sampled_from([(1, "anger"), (3, "disgust"), (7, "surprise")]),
    st.integers(0, 2**32 - 1),
    st.sampled_from(["   {:.7e}   {:.7e}\n", "{} {}\r\n", "{}\t{}\n\n"]),
)
def test_ckplus_names_and_landmarks_are_read_as_written(subject, sequence, frames, emotion, seed, form):
    stems, files = ck_files(subject, sequence, frames, emotion[0])
    points = np.random.RandomState(seed).uniform(-50, 700, (68, 2)).round(3)
    files[f"Landmarks/{stems[-1]}_landmarks.txt"] = "".join(form.format(*point) for point in points)
    with tree(TEN_SUBJECTS | files) as root:
        dataset = ckplus.load(fbpbench.Request(root, "10-fold", 0), 8)
    own = {sample.id: sample for sample in dataset.samples if sample.subject == f"S{subject:03}"}
    expected = {f"{stems[0]}.png": "neutral"} | {f"{stem}.png": emotion[1] for stem in stems[-3:]}
    assert {id: dataset.classes[sample.target] for id, sample in own.items()} == expected
    assert own[f"{stems[-1]}.png"].landmarks.tolist() == points.tolist()


@given(st.sampled_from(["Landmarks/S990_001_00000002_landmarks.txt", "Emotion/S990_001_00000002_emotion.txt"]), noise)
def test_any_ckplus_text_is_read_or_refused(name, text):
    is_read_or_refused("ckplus", TEN_SUBJECTS | {name: "1 2\n" * 67 * name.startswith("L") + text})


TEN_SITTERS = {f"{n}_01_0{n % 2 + 1}_051_07.png": "" for n in range(990, 1000)}


@given(
    st.integers(1, 346),
    st.sampled_from([("01_01", "neutral"), ("02_02", "surprise"), ("03_03", "disgust"), ("04_03", "scream")]),
    st.integers(0, 19),
    st.sampled_from([".png", ".JPG", "_crop_128.png"]),
)
def test_multipie_names_give_the_subject_and_the_expression(subject, recording, shot, ending):
    name = f"{subject:03}_{recording[0]}_051_{shot:02}{ending}"
    with tree(TEN_SITTERS | {name: "", name.replace("_051_", "_050_"): ""}) as root:
        dataset = multipie.load(fbpbench.Request(root, "10-fold", 0), 7, "051", "all")
    own = [(s.id, dataset.classes[s.target]) for s in dataset.samples if s.subject == f"{subject:03}"]
    assert own == [(name, recording[1])]


@given(st.data(), st.sampled_from(["ckplus", "multipie"]), st.text("S0159_.٣² ", max_size=3))
def test_any_change_to_a_file_name_is_read_or_refused(data, dataset, inserted):
    files = dict(TEN_SUBJECTS if dataset == "ckplus" else TEN_SITTERS)
    old = data.draw(st.sampled_from(sorted(files)))
    start = data.draw(st.integers(old.find("/") + 1, len(old)))
    files[old[:start] + inserted + old[start + data.draw(st.integers(0, 3)) :]] = files[old]
    is_read_or_refused(dataset, files)
