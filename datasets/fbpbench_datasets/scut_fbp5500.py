"""SCUT-FBP5500: images, 86 landmarks, 60 ratings each, and the two official protocols."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fbpbench import (
    Array,
    Arrays,
    DataNotFound,
    Dataset,
    Fold,
    Folder,
    InputError,
    Official,
    Request,
    Sample,
    cached,
    examples,
    find_folder,
    find_folders,
    read_table,
    walk,
)

IMAGE = re.compile(r"([AC][FM])\d+\.(jpe?g|png)", re.IGNORECASE)
OLD_NAME = re.compile(r"[fm]t[yw]\d+", re.IGNORECASE)
POINTS = 86
EYES = ((58,), (59,))
LEVELS = (1, 2, 3, 4, 5)
LISTS = {
    "60-40": [("train.txt", "test.txt")],
    "5-fold": [(f"train_{fold}.txt", f"test_{fold}.txt") for fold in range(1, 6)],
}
OFFICIAL = {
    "60-40": Official(samples=5500, test_samples=2200, digest="8e922c9a7cf6019f"),
    "5-fold": Official(samples=5500, test_samples=5500, digest="e7ea015b108f1f50"),
}


def load(request: Request) -> Dataset:
    images = _image_folder(request.root)
    files = _companions(request.root, images.path)
    on_disk = {_key(name): name for name in images.files if IMAGE.fullmatch(name)}
    labels: dict[str, float] = {}
    folds = []
    for names in LISTS[request.protocol]:
        train, test = (_read_list(_list_file(files, name), images.path, labels) for name in names)
        folds.append(Fold(train=train, test=test))
    samples = [
        Sample(
            id,
            images.path / on_disk.get(_key(id), id),
            label,
            landmarks=read_landmarks(marks[0]) if (marks := files.get(f"{_key(id).lower()}.pts")) else None,
            attributes={"subgroup": id[:2]},
        )
        for id, label in labels.items()
    ]
    ratings = files.get("all_ratings.xlsx") or files.get("all_ratings.csv")
    return Dataset(
        _with_ratings(samples, ratings[0]) if ratings else samples,
        folds,
        score_range=(1, 5),
        levels=LEVELS,
        eyes=EYES,
        crop="aligned",
        recipe="paper",
        official=OFFICIAL[request.protocol],
        notes=[] if ratings else ["All_Ratings.xlsx was not found, so epsilon is undefined."],
    )


def read_landmarks(path: Path) -> Array | None:
    """An int32 count, then float32 pairs. CM152's count is 0 in the official release."""
    raw = path.read_bytes()
    if raw == bytes(4):
        return None
    if len(raw) == 4 + 8 * POINTS and int.from_bytes(raw[:4], "little") == POINTS:
        points = np.frombuffer(raw, "<f4", offset=4).reshape(POINTS, 2)
        if np.isfinite(points).all():
            return points
    raise InputError(
        f"The landmark file {path} is truncated or damaged: it should hold {POINTS} points in "
        f"{4 + 8 * POINTS} bytes, and has {len(raw)} bytes. Unpack it again."
    )


def count_ratings(path: Path) -> Arrays:
    table = read_table(path, sheet="ALL" if path.suffix.lower() == ".xlsx" else "")
    keys = [_key(name) for name in table.text(table.named("Filename"), "file name")]
    ratings = np.array(table.numbers(table.named("Rating"), "rating"))
    if not np.isin(ratings, LEVELS).all():
        raise InputError(f"{path} has ratings other than the whole numbers 1 to 5.")
    names, rows = np.unique(keys, return_inverse=True)
    counts = np.zeros((len(names), len(LEVELS)), dtype=np.int64)
    np.add.at(counts, (rows, ratings.astype(int) - 1), 1)
    return {"names": np.frombuffer("\n".join(names).encode(), np.uint8), "counts": counts}


def _key(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2].partition(".")[0].upper()


def _image_folder(root: Path) -> Folder:
    found = find_folders(root, lambda folder: any(map(IMAGE.fullmatch, folder.files)))
    if len(found) > 1:
        found = [folder for folder in found if folder.path.name.lower() == "images"] or found
    if len(found) > 1:
        raise InputError(f"Both {found[0].path} and {found[1].path} hold SCUT-FBP5500. Point --data-root at one copy.")
    if found:
        return found[0]
    if old := find_folder(root, "the first release", lambda folder: any(map(OLD_NAME.match, folder.files))):
        raise InputError(f"{old.path} holds the first release's images (fty, mty, ftw, mtw). Use SCUT-FBP5500_v2.")
    raise DataNotFound("a folder of images named like AF1.jpg")


def _companions(root: Path, images: Path) -> dict[str, list[Path]]:
    """Split lists, landmarks and ratings by lower-case name, from the nearest folder above that has lists."""
    wanted = {name for lists in LISTS.values() for pair in lists for name in pair}
    homes = [parent for parent in images.parents if parent.is_relative_to(root)] or [images]
    files: dict[str, list[Path]] = {}
    for home in homes:
        files = {}
        for folder in walk(home):
            for name in folder.files:
                if name.lower().endswith((".txt", ".pts", ".xlsx", ".csv")):
                    files.setdefault(name.lower(), []).append(folder.path / name)
        if not wanted.isdisjoint(files):
            break
    return files


def _list_file(files: dict[str, list[Path]], name: str) -> Path:
    found = files.get(name, [])
    if len(found) > 1:  # Copies spell the folder in many ways, but all have 60 and 40 in it.
        found = [path for path in found if re.search("60.*40", path.parent.name)] or found
        found = [path for path in found if not OLD_NAME.search(path.read_text("latin-1")[:200])] or found
    if not found:
        raise DataNotFound(f"the split list {name}, which belongs in train_test_files beside the images")
    if len({path.read_bytes() for path in found}) > 1:
        raise InputError(f"{found[0]} and {found[1]} differ. Remove the split list that is not meant.")
    return found[0]


def _read_list(path: Path, images: Path, labels: dict[str, float]) -> list[str]:
    table = read_table(path)
    if len(table.columns) != 2:
        raise InputError(f"{path} should have an image and its score on each line. {table.describe()}")
    column = table.image_column() or 0
    names = table.text(column, "image")
    if old := [name for name in names if OLD_NAME.match(_key(name))]:
        raise InputError(
            f"{path} is a split list of the older release ({examples(old)}), whose prefixes fty, mty, ftw and mtw "
            f"became AF, AM, CF and CM in {images}. Use the train_test_files folder of the SCUT-FBP5500_v2 archive."
        )
    ids = [f"{_key(name)}.jpg" for name in names]
    for line, id, label in zip(table.lines, ids, table.numbers(1 - column, "score"), strict=True):
        if not IMAGE.fullmatch(id):
            raise InputError(f"{path}, line {line}: {names[ids.index(id)]!r} is not named like AF1.jpg.")
        if abs(labels.setdefault(id, label) - label) > 1e-4:
            raise InputError(f"{path}, line {line}: {id} has the score {label}, but {labels[id]} in another list.")
    return ids


def _with_ratings(samples: list[Sample], path: Path) -> list[Sample]:
    stored = cached(path, count_ratings)
    counts = stored["counts"]
    shares = counts / counts.sum(axis=1, keepdims=True)
    spreads = np.sqrt((shares * (np.array(LEVELS) - (shares @ LEVELS)[:, None]) ** 2).sum(axis=1)).round(12)
    rows = {name: row for row, name in enumerate(stored["names"].tobytes().decode().split("\n"))}
    return [
        sample
        if (row := rows.get(_key(sample.id))) is None
        else replace(sample, histogram=counts[row], spread=float(spreads[row]))
        for sample in samples
    ]
