"""What every dataset must satisfy before anything is trained on it."""

import math
from collections import Counter
from itertools import combinations

from fbpbench.contracts.dataset import Dataset, Fold, Sample
from fbpbench.errors import InputError, examples


def check_dataset(dataset: Dataset) -> None:
    if not isinstance(dataset, Dataset):
        raise InputError(f"A dataset's factory must return a fbpbench.Dataset, not {type(dataset).__name__}.")
    if not dataset.samples or not dataset.folds:
        raise InputError("The dataset has no samples or no folds.")
    if repeated := _repeated([sample.id for sample in dataset.samples]):
        raise InputError(f"Sample ids must be unique, but these repeat: {examples(repeated)}.")
    if len(dataset.classes) == 1 or _repeated(list(dataset.classes)):
        raise InputError(f"Classification needs two or more distinct classes, not: {examples(dataset.classes)}.")
    for sample in dataset.samples:
        _check_sample(sample, dataset)
    samples = {sample.id: sample for sample in dataset.samples}
    for number, fold in enumerate(dataset.folds, 1):
        _check_fold(number, fold, samples, dataset.leaky)
    if repeated := _repeated([id for fold in dataset.folds for id in fold.test]):
        raise InputError(f"Each sample may be tested once, but these are in several test folds: {examples(repeated)}.")


def _repeated(ids: list[str]) -> list[str]:
    return [id for id, count in Counter(ids).items() if count > 1]


def _check_sample(sample: Sample, dataset: Dataset) -> None:
    if not isinstance(sample.id, str) or isinstance(sample.image, str):
        raise InputError(f"Sample {sample.id!r}: the id must be a str, and the image a Path or an array.")
    if not sample.id.isascii() and any("\ud800" <= character <= "\udfff" for character in sample.id):
        raise InputError(f"The name {sample.id!r} is not valid in this locale. Rename it, or set PYTHONUTF8=1.")
    low, high = dataset.score_range or (-math.inf, math.inf)
    if dataset.classes:
        if sample.target not in range(len(dataset.classes)):
            raise InputError(f"The target of {sample.id} is {sample.target!r}, not a position in the class list.")
    elif not (math.isfinite(sample.target) and low <= sample.target <= high):
        raise InputError(f"The score of {sample.id} is {sample.target}, outside the range {low:g} to {high:g}.")
    if sample.histogram is not None and len(sample.histogram) != len(dataset.levels):
        raise InputError(f"The histogram of {sample.id} must have one count for each of the dataset's levels.")


def _check_fold(number: int, fold: Fold, samples: dict[str, Sample], leaky: bool) -> None:
    splits = {"train": fold.train, "val": fold.val, "test": fold.test}
    for name, ids in splits.items():
        if not ids and name != "val":
            raise InputError(f"Fold {number} has an empty {name} split.")
        if strangers := [id for id in ids if id not in samples]:
            raise InputError(f"The {name} split of fold {number} names unknown samples: {examples(strangers)}.")
        if repeated := _repeated(list(ids)):
            raise InputError(f"The {name} split of fold {number} repeats {examples(repeated)}.")
    subjects = {name: {samples[id].subject for id in ids} - {None} for name, ids in splits.items()}
    for one, other in combinations(splits, 2):
        where = f"the {one} and {other} splits of fold {number}"
        if shared := set(splits[one]) & set(splits[other]):
            raise InputError(f"Splits must not overlap, but {where} share {examples(sorted(shared))}.")
        if (people := subjects[one] & subjects[other]) and not leaky:
            raise InputError(
                f"Subjects must not cross splits, but {where} share {examples(sorted(map(str, people)))}. "
                "Split by subject, or choose a protocol that is marked as leaky."
            )
