"""The face box of Bougourzi et al. (2022), and cutting it out."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fbpbench.arrays import Array

FOREHEAD = 0.6  # The top of the box, above the eye line, as a share of the distance from there to the chin.


class Box(NamedTuple):
    """Sides are measured from the point between the eyes, along and across the eye line."""

    x: float
    y: float
    angle: float
    left: float
    right: float
    top: float
    bottom: float

    def widened(self, margin: float) -> "Box":
        """Each side moved outwards by that share of the box's width or height."""
        across, down = margin * (self.right - self.left), margin * (self.bottom - self.top)
        return Box(*self[:3], self.left - across, self.right + across, self.top - down, self.bottom + down)


def level(points: Array, eyes: Array) -> tuple[tuple[float, float, float], Array]:
    """The eyes' midpoint and tilt, and the points as seen from there with the eyes level."""
    left, right = eyes[np.argsort(eyes[:, 0])]  # Some landmark files swap the eyes.
    angle = float(np.arctan2(right[1] - left[1], right[0] - left[0]))
    middle = (left + right) / 2
    return (float(middle[0]), float(middle[1]), angle), (points - middle) @ rotation(angle)


def rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def landmark_box(landmarks: Array, eyes: tuple[Sequence[int], Sequence[int]]) -> Box:
    points = np.asarray(landmarks, dtype=float)
    origin, levelled = level(points, np.array([points[list(eye)].mean(axis=0) for eye in eyes]))
    (left, _), (right, chin) = levelled.min(axis=0).tolist(), levelled.max(axis=0).tolist()
    return Box(*origin, left, right, -FOREHEAD * chin, chin)


def cut(image: Array, box: Box | None, size: int) -> Array:
    """The box, or the whole image, as a square. Edge pixels fill whatever lies outside the image."""
    if box is not None:
        width, height = box.right - box.left, box.bottom - box.top
        # Warping does not filter, so a large face is cut at its own size and then shrunk.
        shape = np.clip(np.round([width, height]), size, max(size, *image.shape)).astype(int)
        step = np.array([width, height]) / shape
        turn = rotation(box.angle)
        first_pixel = turn @ (np.array([box.left, box.top]) + step / 2) + (box.x, box.y)
        image = cv2.warpAffine(
            image,
            np.column_stack([turn * step, first_pixel]),
            shape.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
    shrinking = max(image.shape[:2]) > size
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
