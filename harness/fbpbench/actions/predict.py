"""Scoring photos with a stored run, and handing its trained module to Python."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fbpbench.actions.predictor import Predictor, load_predictor
from fbpbench.actions.spec import Compute, parse
from fbpbench.actions.workspace import Workspace
from fbpbench.arrays import Array
from fbpbench.contracts.dataset import Sample
from fbpbench.data.crops import on_all_cores
from fbpbench.data.detection import NoDetector
from fbpbench.data.photos import Framing, Photo, frame_photo, list_photos
from fbpbench.errors import InputError, unknown
from fbpbench.messages import progress_bar
from fbpbench.results.store import Run
from fbpbench.training.preprocessing import Preprocessing

if TYPE_CHECKING:
    from torch import Tensor, nn

PHOTOS_AT_ONCE = 256


def predict(
    run: str | Path | Run,
    images: Iterable[str | Path],
    *,
    crop: str | None = None,
    workspace: Workspace | None = None,
    **compute: Any,
) -> list[dict[str, Any]]:
    """One row for each image, or image under a folder: `file`, and `prediction` or else `error`."""
    workspace = workspace or Workspace()
    if crop not in (None, "detect", "raw"):
        raise unknown("crop for photos named", str(crop), ["detect", "raw"])
    stored = workspace.find(run)
    paths = list_photos(map(Path, [images] if isinstance(images, str | Path) else images))
    if not paths:
        raise InputError("There are no images in the folders given.")
    predictor = _photo_predictor(stored, stored.fold_numbers, workspace, parse(Compute, compute))
    framings = {_framing(model.preprocessing, crop) for model in predictor.models}

    def frame(path: Path) -> Photo | str:
        try:
            return frame_photo(path, framings)
        except NoDetector:
            raise
        except InputError as error:
            return str(error)

    rows: list[dict[str, Any]] = []
    with progress_bar("Predicting", len(paths)) as advance:
        for start in range(0, len(paths), PHOTOS_AT_ONCE):
            part = paths[start : start + PHOTOS_AT_ONCE]
            photos = list(on_all_cores(frame, part))
            values = iter(_predict(predictor, [photo for photo in photos if isinstance(photo, Photo)], crop))
            for path, photo in zip(part, photos, strict=True):
                found = {"error": photo} if isinstance(photo, str) else _row(next(values), photo, stored.record.classes)
                rows.append({"file": str(path)} | found)
            advance(len(part))
    return rows


@dataclass(frozen=True)
class Loaded:
    module: "nn.Module"
    """Images (n, 3, size, size) in 0..1 to scores or class probabilities. It normalises them itself."""
    preprocessing: Preprocessing

    def prepare(self, image: str | Path, crop: str | None = None) -> "Tensor":
        """A photo's face, cut as in training: (1, 3, size, size)."""
        import torch

        from fbpbench.training.feed import to_unit

        (pixels,) = frame_photo(Path(image), [_framing(self.preprocessing, crop)]).crops.values()
        return to_unit(torch.tensor(pixels[None], device=next(self.module.parameters()).device))


def load(
    run: str | Path | Run,
    fold: int | None = None,
    *,
    device: str = "cpu",
    precision: str = "fp32",
    workspace: Workspace | None = None,
) -> Loaded:
    """A run's trained network, in evaluation mode. By default its first fold's."""
    workspace = workspace or Workspace()
    stored, compute = workspace.find(run), parse(Compute, {"device": device, "precision": precision})
    models = load_predictor(stored, [fold or stored.fold_numbers[0]], workspace, compute).models
    if stored.record.fusion or models[0].network is None:
        raise InputError(f"{stored} is not a single network. Use fbpbench.predict, or load one of its members.")
    return Loaded(models[0].network, models[0].preprocessing)


def _photo_predictor(run: Run, folds: list[int], workspace: Workspace, compute: Compute) -> Predictor:
    predictor = load_predictor(run, folds, workspace, compute)
    for model in predictor.models:
        if reads := model.plugin.entry.reads:
            raise InputError(
                f"{model.plugin.entry.name} reads each sample's {' and '.join(reads)}, which a photo does not have. "
                "Use `fbpbench evaluate` on a dataset that has them."
            )
    return predictor


def _framing(preprocessing: Preprocessing, crop: str | None) -> Framing:
    size = preprocessing.size or 1
    if crop:
        return Framing("raw" if crop == "raw" else "detect", False, size, preprocessing.margin)
    return Framing(preprocessing.crop, preprocessing.cropped, size, preprocessing.margin)


def _predict(predictor: Predictor, photos: list[Photo], crop: str | None) -> Array:
    def view(preprocessing: Preprocessing) -> tuple[Array, Array]:
        return np.stack([photo.crops[_framing(preprocessing, crop)] for photo in photos]), np.arange(len(photos))

    return predictor.predict(view, [Sample("", Path(), 0)] * len(photos)) if photos else np.empty(0)


def _row(value: Array, photo: Photo, classes: list[str]) -> dict[str, Any]:
    if not classes:
        return {"prediction": float(value), "faces": photo.faces}
    probabilities = dict(zip(classes, value.tolist(), strict=True))
    return {"prediction": classes[value.argmax()], "faces": photo.faces, "probabilities": probabilities}
