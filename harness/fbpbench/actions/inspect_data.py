"""Looking at a dataset before training on it: its faults, its splits and its crops."""

import hashlib
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, get_args

import numpy as np
from PIL import Image, ImageDraw

from fbpbench.actions.spec import parse
from fbpbench.actions.workspace import Workspace
from fbpbench.contracts.dataset import Crop, Sample
from fbpbench.data.crops import cropper, on_all_cores
from fbpbench.data.folds import shuffled
from fbpbench.data.images import read_image
from fbpbench.data.sampling import Sampling
from fbpbench.errors import InputError, unknown
from fbpbench.files import written_aside
from fbpbench.messages import progress_bar

TILE, CAPTION, COLUMNS = 144, 16, 8


@dataclass(frozen=True)
class DataReport:
    dataset: str
    protocol: str
    samples: int
    subjects: int
    classes: dict[str, int]
    folds: list[dict[str, int]]
    digest: str
    shortfalls: list[str]
    missing: list[str]
    unreadable: dict[str, str]
    blank: list[str]
    without_landmarks: list[str]
    duplicates: list[list[str]]
    """Groups of samples with the same pixels."""
    across_splits: list[str]
    """Validation and test samples whose pixels also occur in an earlier split of their fold."""
    ok: bool
    """Duplicates across a public dataset's official splits are reported, but are not the user's fault."""


def splits(dataset: str | None = None, *, workspace: Workspace | None = None, **sampling: Any) -> list[dict[str, Any]]:
    """Each fold's number, and its `train`, `val` and `test` ids."""
    data = (workspace or Workspace()).data(parse(Sampling, sampling | {"dataset": dataset}))
    return [
        {"fold": number, "train": fold.train, "val": fold.val, "test": fold.test} for number, fold in data.folds.items()
    ]


def check_data(dataset: str | None = None, *, workspace: Workspace | None = None, **sampling: Any) -> DataReport:
    """Decode every image."""
    data = (workspace or Workspace()).data(parse(Sampling, sampling | {"dataset": dataset}))
    missing, blank, unreadable, pixels = [], [], {}, {}

    def look(sample: Sample) -> None:
        if isinstance(sample.image, Path) and not sample.image.is_file():
            missing.append(sample.id)
            return
        try:
            image = np.ascontiguousarray(read_image(sample.image))
        except InputError as error:
            unreadable[sample.id] = str(error)
            return
        pixels[sample.id] = (image.shape, hashlib.sha256(image.data).digest())
        if image.min() == image.max():
            blank.append(sample.id)

    with progress_bar("Checking", len(data.used)) as advance:
        for _ in on_all_cores(look, data.used):
            advance(1)
    twins: dict[object, list[str]] = {}
    for id in sorted(pixels):
        twins.setdefault(pixels[id], []).append(id)
    across = set()
    for fold in data.folds.values():
        for earlier, later in combinations((fold.train, fold.val, fold.test), 2):
            seen = {pixels[id] for id in earlier if id in pixels}
            across |= {id for id in later if pixels.get(id) in seen}
    classes, folds = data.dataset.classes, list(data.folds)
    counts = np.bincount(data.targets(list(data.samples)), minlength=len(classes)).tolist() if classes else []
    return DataReport(
        dataset=data.plugin.spec(),
        protocol=data.protocol,
        samples=len(data.samples),
        subjects=len({sample.subject for sample in data.used} - {None}),
        classes=dict(zip(classes, counts, strict=True)),
        folds=[
            {"fold": n, "train": len(f.train), "val": len(f.val), "test": len(f.test)} for n, f in data.folds.items()
        ],
        digest=data.table_digest(folds),
        shortfalls=data.shortfalls(folds),
        missing=sorted(missing),
        unreadable=dict(sorted(unreadable.items())),
        blank=sorted(blank),
        without_landmarks=[s.id for s in data.used if s.landmarks is None and data.dataset.crop == "aligned"],
        duplicates=[ids for ids in twins.values() if len(ids) > 1],
        across_splits=sorted(across),
        ok=not (missing or unreadable or (across and data.dataset.private)),
    )


def preview_data(
    dataset: str | None = None,
    to: str | Path | None = None,
    *,
    ids: list[str] | None = None,
    count: int = 32,
    crop: str | None = None,
    workspace: Workspace | None = None,
    **sampling: Any,
) -> Path:
    """A contact sheet of crops. By default it goes in the run store, away from version control."""
    workspace = workspace or Workspace()
    data = workspace.data(parse(Sampling, sampling | {"dataset": dataset}))
    known = {Path(id).stem.casefold(): id for id in data.samples} | {id: id for id in data.samples}
    for id in ids or ():
        if id not in known and Path(id).stem.casefold() not in known:
            raise unknown("sample", id, list(data.samples)[:10_000])
    chosen = [known.get(id) or known[Path(id).stem.casefold()] for id in ids or ()]
    chosen = chosen or shuffled(data.samples, data.sampling.split_seed, "preview")[:count]
    crops: dict[str, Crop] = {name: name for name in get_args(Crop)}
    if crop and crop not in crops:
        raise unknown("crop", crop, crops)
    cut, columns = cropper(data, crops[crop or data.dataset.crop], TILE), min(COLUMNS, len(chosen))
    sheet = Image.new("RGB", (columns * TILE, -(-len(chosen) // columns) * (TILE + CAPTION)), "white")
    for position, id in enumerate(chosen):
        sample = data.samples[id]
        x, y = position % columns * TILE, position // columns * (TILE + CAPTION)
        pixels, located = cut(sample)
        sheet.paste(Image.fromarray(pixels), (x, y))
        label = data.dataset.classes[int(sample.target)] if data.dataset.classes else f"{sample.target:.2f}"
        ImageDraw.Draw(sheet).text((x + 2, y + TILE + 1), f"{id[-16:]} {label}"[:28], "black" if located else "red")
    path = Path(to) if to else workspace.out
    path = path if path.suffix.lower() in (".png", ".jpg", ".jpeg") else path / f"{data.name}-preview.png"
    with written_aside(path) as aside:
        sheet.save(aside)
    return path
