"""FER2013: one CSV of grey 48-pixel faces, often left compressed."""

import re
from pathlib import Path

import numpy as np

from fbpbench import (
    Arrays,
    DataNotFound,
    Dataset,
    Fold,
    InputError,
    Official,
    Request,
    Sample,
    cached,
    read_table,
)
from fbpbench_datasets.neighbours import walk_past_multipie

CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
USAGES = ("Training", "PublicTest", "PrivateTest")
FILE = re.compile(r"(fer_?2013|icml_face_data)(?!new).*\.(csv(\.gz|\.bz2|\.xz|\.zip)?|tsv)", re.IGNORECASE)
SIDE = 48


def load(request: Request) -> Dataset:
    stored = cached(_find(request.root), parse)
    splits: list[list[str]] = [[] for _ in USAGES]
    samples = []
    for image, label, usage in zip(stored["images"], stored["labels"].tolist(), stored["usages"].tolist(), strict=True):
        splits[usage].append(f"{USAGES[usage]}-{len(splits[usage]) + 1:05}")
        samples.append(Sample(splits[usage][-1], image, label))
    return Dataset(
        samples,
        [Fold(train=splits[0], val=splits[1], test=splits[2])],
        classes=CLASSES,
        cropped=True,
        recipe="scratch",
        official=Official(samples=35887, test_samples=3589),
    )


def parse(path: Path) -> Arrays:
    table = read_table(path, names=["pixels"])
    emotion, pixels, usage = (table.find([name]) for name in ("emotion", "pixels", "usage"))
    if emotion is None or pixels is None or usage is None:
        raise InputError(f"{path} needs the columns emotion, pixels and Usage, as fer2013.csv has. {table.describe()}")
    labels = table.numbers(emotion, "emotion")
    if 7 in labels:
        raise InputError(f"{path} has the code 7, contempt, so it is ckextended.csv and not FER2013.")
    codes = {name.lower(): code for code, name in enumerate(USAGES)}
    images = np.empty((len(labels), SIDE, SIDE), np.uint8)
    rows = zip(table.lines, labels, table.columns[usage], table.columns[pixels], strict=True)
    for row, (line, label, split, text) in enumerate(rows):
        if label not in range(len(CLASSES)) or split.lower() not in codes:
            raise InputError(f"{path}, line {line}: expected an emotion from 0 to 6, and one of {', '.join(USAGES)}.")
        try:
            images[row] = np.loadtxt([text or "-"], dtype=np.uint8).reshape(SIDE, SIDE)
        except ValueError:
            raise InputError(
                f"{path}, line {line}: expected {SIDE * SIDE} pixels from 0 to 255. Is it cut short?"
            ) from None
    usages = np.array([codes[split.lower()] for split in table.columns[usage]])
    return {"images": images, "labels": np.array(labels, dtype=np.int64), "usages": usages}


def _find(root: Path) -> Path:
    if root.is_file():
        return root
    others = []
    for folder in walk_past_multipie(root):
        if names := [name for name in folder.files if FILE.fullmatch(name)]:
            return folder.path / min(names, key=len)
        others += [name.lower() for name in folder.files if name.lower() in ("ckextended.csv", "test.csv")]
    hints = {"ckextended.csv": "ckextended.csv is CK+, not FER2013", "test.csv": "Kaggle's test.csv has no labels"}
    raise DataNotFound("; ".join(["fer2013.csv or icml_face_data.csv", *(hints[name] for name in sorted(set(others)))]))
