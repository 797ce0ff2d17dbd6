"""Finding the aligned box without landmarks, with OpenCV's YuNet."""

import functools
import os
import threading
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from fbpbench.arrays import Array
from fbpbench.data.alignment import Box, level, rotation
from fbpbench.errors import InputError
from fbpbench.files import file_digest

REPOSITORY = "opencv/face_detection_yunet"
FILE = "face_detection_yunet_2023mar.onnx"
REVISION = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"

# YuNet finds faces of about 10 to 300 pixels, so an image is searched at one side and then the other.
PORTRAIT_SIDE, SCENE_SIDE = 320, 1280
PORTRAIT_FACE, SMALL_FACE = 0.7, 0.45  # A face's height as a share of the image's side.
CONFIDENCE = 0.7
DECODE_SIDE = 1280

# The box's sides from `measures`. docs/datasets.md says how to refit them with `fit_sides`.
SIDES = np.array(
    [
        [0.568, -0.045, -0.477, -0.071, 0.697, -0.015, -0.422, -0.057, 0.048],
        [0.607, 0.002, -0.341, -0.093, 0.373, -0.03, 0.43, 0.051, 0.1],
        [0.317, -0.132, 0.472, -0.175, -0.414, -0.098, -0.181, -0.096, -0.135],
        [-0.218, 0.763, -0.258, -0.065, -0.026, 0.078, 0.117, 0.311, 0.322],
    ]
)

_local = threading.local()


class NoDetector(InputError):
    """No image can be searched, as against one that cannot be read."""


def detector_digest() -> str:
    """Known without a download, so that a finished run is found offline."""
    return file_digest(detector_file()) if os.environ.get("FBPBENCH_DETECTOR") else SHA256


def detector_file() -> Path:
    if not (named := os.environ.get("FBPBENCH_DETECTOR")):
        return _download()
    if not Path(named).is_file():
        raise NoDetector(f"FBPBENCH_DETECTOR names {named}, which is not a file.")
    return Path(named)


@functools.cache
def _download() -> Path:
    from huggingface_hub import hf_hub_download

    advice = f"Fetch {FILE} from huggingface.co/{REPOSITORY} and name it in FBPBENCH_DETECTOR."
    try:
        path = Path(hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except Exception:  # A cut connection raises whatever the hub's HTTP library of the day does.
        raise NoDetector(f"Cannot download the face detector. {advice}") from None
    if file_digest(path) != SHA256:
        raise NoDetector(f"The face detector at {path} has the wrong checksum. {advice}")
    return path


def _detector(file: Path) -> cv2.FaceDetectorYN:
    """A detector keeps its input size, so each thread has its own."""
    if getattr(_local, "file", None) != file:
        if cv2.getVersionMajor() >= 5:  # It warns of its new graph engine on every load.
            cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            _local.detector = cv2.FaceDetectorYN.create(
                "onnx", np.fromfile(file, np.uint8), np.empty(0, np.uint8), (320, 320), CONFIDENCE
            )
        except cv2.error:
            raise NoDetector(f"{file} is not a YuNet model. Name {FILE} in FBPBENCH_DETECTOR.") from None
        _local.file = file
    detector: cv2.FaceDetectorYN = _local.detector
    return detector


def detect(image: Array, file: Path) -> list[Array]:
    """Faces, the largest first: box corner, box size, two eyes, nose and mouth corners, as (7, 2)."""
    faces, longest = _search(image, file, PORTRAIT_SIDE), max(image.shape[:2])
    if not faces and longest > PORTRAIT_SIDE:
        faces = _search(image, file, SCENE_SIDE)
    if faces and faces[0][1].max() < SMALL_FACE * longest:
        faces[0] = _closer(image, file, faces[0])
    return faces


def _search(image: Array, file: Path, side: int) -> list[Array]:
    detector, scale = _detector(file), min(side / max(image.shape[:2]), 2.0)
    shape = (max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1))
    small = cv2.resize(image, shape, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    detector.setInputSize(shape)
    _, faces = detector.detect(cv2.cvtColor(small, cv2.COLOR_RGB2BGR))
    return [] if faces is None else sorted(faces[:, :14].reshape(-1, 7, 2) / scale, key=lambda face: -face[1].prod())


def _closer(image: Array, file: Path, face: Array) -> Array:
    """Look again with the face framed as in the portraits that `SIDES` was fitted on."""
    centre, reach = face[0] + face[1] / 2, face[1].max() / PORTRAIT_FACE / 2
    (left, top), (right, bottom) = (np.maximum(centre + sign * reach, 0).astype(int) for sign in (-1, 1))
    for again in _search(image[top : bottom + 1, left : right + 1], file, PORTRAIT_SIDE):
        again[[0, 2, 3, 4, 5, 6]] += (left, top)
        if np.linalg.norm(again[0] + again[1] / 2 - centre) < face[1].min() / 2:
            return again
    return face


def measures(face: Array) -> tuple[tuple[float, float, float], Array]:
    """The eye frame, and nine lengths in it. They scale with the face, so a linear map of them does too."""
    points = np.array([face[0] + face[1] / 2, face[4], (face[5] + face[6]) / 2])
    origin, levelled = level(points, face[2:4])
    return origin, np.concatenate([levelled.ravel(), face[1], [np.linalg.norm(face[2] - face[3])]])


def face_box(face: Array) -> Box:
    origin, lengths = measures(face)
    return Box(*origin, *(SIDES @ lengths).tolist())


def fit_sides(pairs: Iterable[tuple[Array, Box]]) -> Array:
    """Least-squares `SIDES` from detected faces and the boxes that their landmarks give."""
    inputs, outputs = [], []
    for face, box in pairs:
        (x, y, angle), lengths = measures(face)
        half = np.array([box.right - box.left, box.bottom - box.top]) / 2
        centre = rotation(box.angle) @ (np.array([box.left, box.top]) + half) + (box.x, box.y)
        centre = (centre - (x, y)) @ rotation(angle)
        inputs.append(lengths / face[1, 1])
        outputs.append(np.column_stack([centre - half, centre + half]).ravel() / face[1, 1])
    return np.asarray(np.linalg.lstsq(np.array(inputs), np.array(outputs), rcond=None)[0]).T
