"""CMU Multi-PIE as distributed, and flat copies of cropped faces."""

import re
from collections.abc import Iterator
from pathlib import Path

from fbpbench import DataNotFound, Dataset, InputError, Official, Request, Sample, is_image, walk
from fbpbench_datasets.subject_folds import subject_folds

FILE = re.compile(r"(\d{3})_(\d{2})_(\d{2})_(\d{3})_(\d{2})(?!\d)")  # Subject, session, recording, camera, shot.
CAMERA_FOLDER = re.compile(r"\d{2}_\d")
SUBJECTS = 337
SHOTS = 20

# By session and recording. Lin et al. name seven expressions, so they count the two smiles apart.
EXPRESSIONS = {
    (1, 1): "neutral",
    (1, 2): "happy",
    (2, 1): "neutral",
    (2, 2): "surprise",
    (2, 3): "squint",
    (3, 1): "neutral",
    (3, 2): "smiling",
    (3, 3): "disgust",
    (4, 1): "neutral",
    (4, 2): "neutral",
    (4, 3): "scream",
}
ONE_SMILE = {"happy": "smile", "smiling": "smile"}


def load(request: Request, classes: int, camera: str, shots: str) -> Dataset:
    camera, wanted = camera.replace("_", "").zfill(3), _shots(shots)
    expression = {key: ONE_SMILE.get(name, name) if classes == 6 else name for key, name in EXPRESSIONS.items()}
    names = list(dict.fromkeys(expression.values()))
    paths: dict[str, Path] = {}
    samples = []
    for path, match in _images(request.root, camera):
        subject, session, recording, _, shot = match.groups()
        if int(shot) not in wanted:
            continue
        if paths.setdefault(match[0], path) != path:
            raise InputError(f"{paths[match[0]]} and {path} are copies of one shot. Point --data-root at one copy.")
        if (name := expression.get((int(session), int(recording)))) is None:
            raise InputError(f"{path} names recording {recording} of session {session}, which Multi-PIE does not have.")
        samples.append(Sample(path.name, path, names.index(name), subject=subject))
    if not samples:
        raise DataNotFound(f"images named like 001_01_01_{camera}_07.png")
    present = [names[int(target)] for target in sorted({sample.target for sample in samples})]
    flat = not any(CAMERA_FOLDER.fullmatch(path.parent.name) for path in paths.values())
    lacking = f"This copy has only {len(present)} of the {len(names)} expressions: {', '.join(present)}."
    return Dataset(
        samples,
        subject_folds(samples, request),
        classes=names,
        crop="raw" if flat else "detect",
        cropped=flat,
        edition="cropped" if flat else None,
        recipe="scratch",
        official=Official(subjects=SUBJECTS),
        leaky=request.protocol == "10-fold-random",
        notes=[lacking] if present != names else [],
    )


def _images(root: Path, camera: str) -> Iterator[tuple[Path, re.Match[str]]]:
    """The other fourteen cameras' folders, with some 700,000 files, are never opened."""
    for folder in walk(root):
        folder.folders[:] = [
            name
            for name in folder.folders
            if name.lower() != "highres" and (not CAMERA_FOLDER.fullmatch(name) or name.replace("_", "") == camera)
        ]
        for name in folder.files:
            if (match := FILE.match(name)) and match[4] == camera and is_image(name):
                yield folder.path / name, match


def _shots(text: str) -> set[int]:
    if text == "all":
        return set(range(SHOTS))
    if not re.fullmatch(r"[01]?\d(-[01]?\d)?(\+[01]?\d(-[01]?\d)?)*", text):
        raise InputError(f"multipie:shots takes all, or numbers from 0 to 19 as in 7+10-12, not {text!r}.")
    spans = [part.split("-") for part in text.split("+")]
    return {shot for span in spans for shot in range(int(span[0]), int(span[-1]) + 1)}
