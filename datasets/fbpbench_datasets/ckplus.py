"""CK+ as distributed, and its common repackaging CK+48."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fbpbench import (
    EXPRESSION_SPELLINGS,
    Array,
    DataNotFound,
    Dataset,
    InputError,
    Official,
    Request,
    Sample,
    is_image,
)
from fbpbench_datasets.neighbours import walk_past_multipie
from fbpbench_datasets.subject_folds import subject_folds

CODES = ("neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
FOLDERS = {name: name for name in CODES} | EXPRESSION_SPELLINGS
LEFT_OUT = {8: (), 7: ("neutral",), 6: ("neutral", "contempt")}
OFFICIAL_SAMPLES = {8: 1308, 7: 981, 6: 927}
FILE = re.compile(r"(S\d{3}_\d{3}_\d{8})(_emotion\.txt|_landmarks\.txt|\.\w+)", re.IGNORECASE)
EYES = (range(36, 42), range(42, 48))
PEAK_FRAMES = 3
POINTS = 68


@dataclass
class Files:
    """By frame, as in S005_001_00000011: landmarks and images are joined by name, never by position."""

    frames: dict[str, Path] = field(default_factory=dict)
    emotions: dict[str, Path] = field(default_factory=dict)
    landmarks: dict[str, Path] = field(default_factory=dict)
    repackaged: dict[str, Path] = field(default_factory=dict)
    csv: Path | None = None


def load(request: Request, classes: int) -> Dataset:
    files = _find_files(request.root)
    distributed = bool(files.frames and files.emotions)
    if distributed:
        labelled = _labelled_frames(files)
    elif files.repackaged:
        labelled = [(frame, path, FOLDERS[path.parent.name.lower()]) for frame, path in files.repackaged.items()]
        classes = classes if any(name == "neutral" for *_, name in labelled) else min(classes, 7)
    elif files.csv:
        raise InputError(
            f"{files.csv} is a repackaging of CK+ without subjects, so it cannot give subject-disjoint folds. "
            "Use CK+ as distributed, or CK+48."
        )
    else:
        labels = "labels like Emotion/S005/001/S005_001_00000011_emotion.txt"
        raise DataNotFound(labels if files.frames else f"frames named like S005_001_00000011.png, with {labels}")
    names = [name for name in CODES if name not in LEFT_OUT[classes]]
    samples = [
        Sample(
            path.name,
            path,
            names.index(name),
            landmarks=_read_landmarks(files.landmarks[frame]) if distributed and frame in files.landmarks else None,
            subject=frame[:4],
        )
        for frame, path, name in labelled
        if name in names
    ]
    return Dataset(
        samples,
        subject_folds(samples, request),
        classes=names,
        eyes=EYES,
        crop="aligned" if distributed else "raw",
        cropped=not distributed,
        edition=None if distributed else "CK+48",
        recipe="scratch",
        official=Official(samples=OFFICIAL_SAMPLES[classes]),
        leaky=request.protocol == "10-fold-random",
        notes=[] if distributed else [f"This copy is CK+48: cropped faces in {len(names)} classes."],
    )


def _find_files(root: Path) -> Files:
    files = Files()
    for folder in walk_past_multipie(root):
        images = files.repackaged if folder.path.name.lower() in FOLDERS else files.frames
        for name in folder.files:
            if name.lower() == "ckextended.csv":
                files.csv = folder.path / name
            if match := FILE.fullmatch(name):
                texts = {"_emotion.txt": files.emotions, "_landmarks.txt": files.landmarks}
                if (found := images if is_image(name) else texts.get(match[2].lower())) is not None:
                    _keep_one(found, match[1].upper(), folder.path / name)
    return files


def _keep_one(found: dict[str, Path], frame: str, path: Path) -> None:
    """Archives often hold everything twice, which is harmless while the copies agree."""
    first = found.setdefault(frame, path)
    if first != path and (first.parent.name, first.stat().st_size) != (path.parent.name, path.stat().st_size):
        raise InputError(f"{first} and {path} are different copies of one frame. Point --data-root at one copy.")


def _labelled_frames(files: Files) -> list[tuple[str, Path, str]]:
    """Each labelled sequence's first frame as neutral, and its last three. One without a label is not neutral."""
    sequences = defaultdict(list)
    for frame in sorted(files.frames):
        sequences[frame[:8]].append(frame)
    labelled = []
    for peak, path in sorted(files.emotions.items()):
        text = path.read_text("utf-8-sig", "replace").strip()
        if not re.fullmatch(r"[0-7](\.0*(e\+0+)?)?", text, re.IGNORECASE):
            raise InputError(f"{path} should hold an emotion code from 0 to 7, not {text[:40]!r}.")
        if peak not in files.frames:
            raise InputError(f"{path} labels the frame {peak}, whose image is missing. Unpack the images again.")
        first, *rest = sequences[peak[:8]]
        labelled.append((first, files.frames[first], "neutral"))
        labelled += [(frame, files.frames[frame], CODES[int(text[0])]) for frame in rest[-PEAK_FRAMES:]]
    return labelled


def _read_landmarks(path: Path) -> Array:
    try:
        points = np.array(path.read_text("utf-8-sig").split(), dtype=float).reshape(POINTS, 2)
        if np.isfinite(points).all():
            return points
    except ValueError:
        pass
    raise InputError(f"The landmark file {path} is truncated or damaged: it should hold {POINTS} points.")
