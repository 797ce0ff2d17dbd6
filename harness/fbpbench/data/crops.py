"""The crop cache: every face decoded and aligned once, into a memory-mapped file that runs share."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from fbpbench.arrays import Array, fingerprint
from fbpbench.cache import build_once, cache_folder
from fbpbench.contracts.dataset import Crop, Sample
from fbpbench.data import detection
from fbpbench.data.alignment import Box, cut, landmark_box
from fbpbench.data.images import read_image
from fbpbench.data.loading import Data
from fbpbench.errors import InputError
from fbpbench.files import digest
from fbpbench.messages import progress_bar

T = TypeVar("T")
R = TypeVar("R")

CROP_VERSION = 1  # Raise it, and the pipeline version, when a change alters any crop.


@dataclass(frozen=True, eq=False)
class Crops:
    key: str
    images: Array
    """uint8 (n, size, size, 3), memory-mapped."""
    rows: dict[str, int]
    guessed: list[str]
    """Samples without landmarks, cut with the typical box, or without a detected face, kept whole."""

    def rows_of(self, ids: Sequence[str]) -> Array:
        return np.array([self.rows[id] for id in ids], dtype=np.int64)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` over threads, with few results in memory. Pillow and OpenCV release the interpreter lock."""
    ahead = 8 * cores()
    with ThreadPoolExecutor(cores()) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > ahead:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def cut_whole(image: Path | Array, size: int) -> Array:
    return cut(read_image(image, 2 * size), None, size)


def cropper(data: Data, crop: Crop, size: int, margin: float = 0) -> Callable[[Sample], tuple[Array, bool]]:
    """A function from a sample to its crop, and whether its face was located."""
    if crop == "raw":
        return lambda sample: (cut_whole(sample.image, size), True)
    if crop == "detect":
        file = detection.detector_file()

        def detected(sample: Sample) -> tuple[Array, bool]:
            image = read_image(sample.image, detection.DECODE_SIDE)
            faces = detection.detect(image, file)
            return cut(image, detection.face_box(faces[0]).widened(margin) if faces else None, size), bool(faces)

        return detected
    boxes = _landmark_boxes(data)
    typical = Box(*np.median(list(boxes.values()), axis=0).tolist())
    return lambda sample: (
        cut(read_image(sample.image), boxes.get(sample.id, typical).widened(margin), size),
        sample.id in boxes,
    )


def load_crops(data: Data, crop: Crop, size: int, margin: float = 0) -> Crops:
    samples, margin = data.used, 0.0 if crop == "raw" else float(margin)
    key = digest(CROP_VERSION, crop, size, margin, [data.image_hashes[s.id] for s in samples], _locating(data, crop))
    shape = (len(samples), size, size, 3)

    def write(path: Path) -> None:
        # Plain writes, since writing through a memory map crashes on a full disk.
        located = []
        with path.open("wb") as file, progress_bar("Cropping", len(samples)) as advance:
            for pixels, found in on_all_cores(cropper(data, crop, size, margin), samples):
                file.write(pixels.tobytes())
                located.append(found)
                advance(1)
            file.write(bytes(located))

    def read(path: Path) -> Crops:
        stored = np.memmap(path, dtype=np.uint8, mode="r")
        images, located = stored[: -len(samples)].reshape(shape), stored[-len(samples) :]
        rows = {sample.id: row for row, sample in enumerate(samples)}
        return Crops(key, images, rows, [samples[row].id for row in np.flatnonzero(located == 0)])

    return build_once(cache_folder("crops") / f"{key[:24]}.uint8", read, write)


def _locating(data: Data, crop: Crop) -> object:
    if crop == "aligned":
        marked = [fingerprint(sample.landmarks) for sample in data.samples.values()]
        return data.dataset.eyes, marked, [sample.id for sample in data.used]
    return detection.detector_digest() if crop == "detect" else None


def _landmark_boxes(data: Data) -> dict[str, Box]:
    eyes = data.dataset.eyes
    marked = {id: sample.landmarks for id, sample in data.samples.items() if sample.landmarks is not None}
    if eyes is None or 2 * len(marked) <= len(data.samples):
        raise InputError(
            f"--crop aligned needs landmarks, which {len(data.samples) - len(marked)} of the {len(data.samples)} "
            f"samples in this copy of {data.name} lack. --crop detect and --crop raw work without them."
        )
    boxes = {id: landmark_box(landmarks, eyes) for id, landmarks in marked.items()}
    for id, box in boxes.items():
        if not (box.right - box.left >= 1 and box.bottom >= 1):
            raise InputError(f"The landmarks of {id} do not outline a face. Repair or remove them.")
    return boxes
