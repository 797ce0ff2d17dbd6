"""A user's photos, cut as a trained model's own images were."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fbpbench.arrays import Array
from fbpbench.contracts.dataset import Crop
from fbpbench.data import detection
from fbpbench.data.alignment import cut
from fbpbench.data.crops import cut_whole
from fbpbench.data.images import read_image
from fbpbench.data.locate import is_photo, walk
from fbpbench.errors import InputError

ALREADY_CROPPED = 128  # For a model of tight crops, an image no larger than this is taken to be one.


class Framing(NamedTuple):
    crop: Crop
    cropped: bool
    size: int
    margin: float


@dataclass(frozen=True)
class Photo:
    crops: dict[Framing, Array]
    faces: int | None
    """How many were found, if any were looked for. The largest is the one cut out."""


def list_photos(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the images under folders."""
    found = []
    for path in paths:
        inside = [folder.path / name for folder in walk(path) for name in folder.files if is_photo(name)]
        found += inside if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def frame_photo(path: Path, framings: Collection[Framing]) -> Photo:
    if not path.is_file():
        raise InputError(f"No file {path}.")
    crops, faces, image = {}, None, None
    for framing in framings:
        if framing.crop == "raw" and not framing.cropped:
            crops[framing] = cut_whole(path, framing.size)
            continue
        if image is None:
            image = read_image(path, detection.DECODE_SIDE)
        if framing.cropped and max(image.shape[:2]) <= ALREADY_CROPPED:
            crops[framing] = cut(image, None, framing.size)
            continue
        if faces is None:
            faces = detection.detect(image, detection.detector_file())
        if not faces:
            raise InputError("No face found. If the image is a cropped face already, use --crop raw.")
        crops[framing] = cut(image, detection.face_box(faces[0]).widened(framing.margin), framing.size)
    return Photo(crops, None if faces is None else len(faces))
