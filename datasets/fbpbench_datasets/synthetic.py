"""Faces drawn from a seed. Their targets follow the drawn geometry, so a small network learns them in seconds."""

from dataclasses import replace

import cv2
import numpy as np

from fbpbench import Array, Dataset, Fold, Request, Sample, hold_out, seeded_folds
from fbpbench_datasets.subject_folds import subject_folds

SIDE = 72
FRAMES = 4  # Per subject.
RATERS = 30
LEVELS = (1, 2, 3, 4, 5)
TONES = {"dark": (150, 105, 80), "light": (235, 200, 170)}

# How open the eyes are, the slant of the brows, how open the mouth is, and its curve.
EXPRESSIONS = {
    "anger": (0.3, 1.0, 0.1, -0.2),
    "happiness": (0.5, 0.0, 0.3, 1.0),
    "neutral": (0.5, 0.0, 0.1, 0.0),
    "sadness": (0.4, -1.0, 0.1, -1.0),
    "surprise": (1.0, -0.3, 1.0, 0.0),
}


def scored(request: Request, samples: int, seed: int) -> Dataset:
    random, drawn = np.random.RandomState(seed), []
    for number in range(samples):
        if number % FRAMES == 0:
            width, looks = random.uniform(), random.uniform(size=2)
        eyes, smile = np.clip(looks + random.normal(0, 0.1, 2), 0, 1)
        sample = _draw(random, number, width, eyes, 0.0, 0.2, 2 * smile - 1)
        opinions = 1.2 + 1.6 * eyes + 1.6 * smile + 0.4 * width + random.normal(0, 0.6, RATERS)
        ratings = np.clip(opinions.round(), 1, 5).astype(int)
        histogram = np.bincount(ratings - 1, minlength=len(LEVELS))
        drawn.append(replace(sample, target=float(ratings.mean()), histogram=histogram, spread=float(ratings.std())))
    return replace(_dataset(drawn, request, validate=False), score_range=(1, 5), levels=LEVELS)


def expressions(request: Request, samples: int, seed: int) -> Dataset:
    random, drawn = np.random.RandomState(seed), []
    for number in range(samples):
        if number % FRAMES == 0:
            width = random.uniform()
        target = number % len(EXPRESSIONS)
        eyes, brows, mouth, curve = list(EXPRESSIONS.values())[target] + random.normal(0, 0.17, 4)
        drawn.append(replace(_draw(random, number, width, eyes, brows, mouth, curve), target=target))
    return replace(_dataset(drawn, request, validate=True), classes=list(EXPRESSIONS))


def _dataset(samples: list[Sample], request: Request, validate: bool) -> Dataset:
    seed = request.split_seed
    if request.protocol == "60-40":
        train, test = hold_out(samples, 0.4, seed)
        kept = set(train)
        train, val = hold_out([s for s in samples if s.id in kept], 0.2, seed) if validate else (train, [])
        folds = [Fold(train=train, val=val, test=test)]
    elif request.protocol == "5-fold":
        folds = seeded_folds(samples, 5, seed, validate)
    else:
        folds = subject_folds(samples, request)
    leaky = request.protocol.endswith("random")
    return Dataset(samples, folds, eyes=((58,), (59,)), crop="aligned", recipe="tiny", generated=True, leaky=leaky)


def _arc(count: int, x: float, y: float, width: float, height: float, start: float = 0, turns: float = 1) -> Array:
    """Points on an ellipse, anticlockwise from its right end."""
    angles = 2 * np.pi * (start + turns * np.arange(count) / (count if turns == 1 else count - 1))
    return np.column_stack([x + width * np.cos(angles), y - height * np.sin(angles)])


def _draw(
    random: np.random.RandomState, number: int, width: float, eyes: float, brows: float, mouth: float, curve: float
) -> Sample:
    """The 86 landmarks are in SCUT-FBP5500's order: outline, brows, eyes, pupils, nose, mouth."""
    outline = _arc(22, 0, 2, 20 + 5 * width, 28, start=0.25)
    brow_pair = [_arc(10, 10 * side, -13, 6, 1) for side in (-1, 1)]
    for brow in brow_pair:
        brow[:, 1] -= 0.4 * brows * (np.abs(brow[:, 0]) - 10)
    eye_pair = [_arc(8, 10 * side, -5, 4 + 2 * eyes, max(1 + 3.5 * eyes, 0.5)) for side in (-1, 1)]
    nose = _arc(13, 0, -2, 3.5, 11, start=0.5, turns=0.5)
    lips = _arc(13, 0, 18, 10, max(1 + 4 * mouth, 0.5))
    lips[:, 1] -= 4 * curve * ((lips[:, 0] / 10) ** 2 - 0.5)
    parts = [outline, *brow_pair, *eye_pair, np.array([[-10, -5], [10, -5]]), nose, lips]

    tilt, shift = random.uniform(-0.2, 0.2), SIDE / 2 + random.uniform(-3, 3, 2)
    turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    parts = [(part @ turn + shift).round(2) for part in parts]
    subject = number // FRAMES
    tone = list(TONES)[subject % 2]
    colours = [TONES[tone], *[(40, 30, 20)] * 2, *[(20, 20, 60)] * 2, None, (120, 80, 60), (130, 20, 30)]
    image = np.full((SIDE, SIDE, 3), random.randint(60, 200, 3), np.uint8)
    for part, colour in zip(parts, colours, strict=True):
        if colour:
            cv2.fillPoly(image, [(part * 16).astype(np.int32)], colour, cv2.LINE_AA, shift=4)
    return Sample(
        f"face-{number:06}",
        image,
        0,
        landmarks=np.concatenate(parts),
        subject=f"{subject:05}",
        attributes={"tone": tone},
    )
