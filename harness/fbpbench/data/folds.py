"""Seeded choices of samples. They depend on sorted ids alone: not on labels, file order or versions."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fbpbench.contracts.dataset import Fold, Sample
from fbpbench.data.images import image_digests
from fbpbench.errors import InputError


def shuffled(ids: Iterable[str], seed: int, purpose: str) -> list[str]:
    return sorted(ids, key=lambda id: hashlib.sha256(f"{purpose} {seed} {id}".encode(errors="replace")).digest())


def kin_groups(samples: Sequence[Sample], seed: int, purpose: str) -> list[list[str]]:
    """Ids in shuffled groups that must stay together: one subject, or identical images."""
    parent = {sample.id: sample.id for sample in samples}

    def root(id: str) -> str:
        while parent[id] != id:
            parent[id] = parent[parent[id]]
            id = parent[id]
        return id

    present = [sample for sample in samples if not isinstance(sample.image, Path) or sample.image.is_file()]
    ties = [(sample.id, f"subject {sample.subject}") for sample in samples if sample.subject is not None]
    ties += [(sample.id, image) for sample, image in zip(present, image_digests(present), strict=True)]
    first: dict[str, str] = {}
    for id, tie in ties:
        low, high = sorted((root(id), root(first.setdefault(tie, id))))
        parent[high] = low
    groups: dict[str, list[str]] = {}
    for id in sorted(parent):
        groups.setdefault(root(id), []).append(id)
    return [groups[id] for id in shuffled(groups, seed, purpose)]


def rotate_folds(parts: Sequence[Sequence[str]], validate: bool) -> list[Fold]:
    """Each part is tested once. With `validate`, the next part is the validation split."""
    if not all(parts):
        raise InputError(
            f"{len(parts)} folds need at least {len(parts)} subjects or distinct images; "
            f"this data has {sum(map(bool, parts))}."
        )
    folds = []
    for index, test in enumerate(parts):
        after = (index + 1) % len(parts) if validate else None
        train = [id for other, part in enumerate(parts) if other not in (index, after) for id in part]
        folds.append(Fold(train=train, val=() if after is None else parts[after], test=test))
    return folds


def deal(groups: Sequence[Sequence[str]], count: int) -> list[list[str]]:
    """Whole groups into `count` parts of nearly equal size."""
    parts: list[list[str]] = [[] for _ in range(count)]
    for group in sorted(groups, key=len, reverse=True):
        min(parts, key=len).extend(group)
    return parts


def seeded_folds(samples: Sequence[Sample], count: int, seed: int, validate: bool = False) -> list[Fold]:
    """Cross-validation folds that keep subjects and identical images together."""
    return rotate_folds(deal(kin_groups(samples, seed, "folds"), count), validate)


def hold_out(samples: Sequence[Sample], fraction: float, seed: int) -> tuple[list[str], list[str]]:
    """The ids kept, and about `fraction` of them held out. Subjects and identical images stay together."""
    groups = kin_groups(samples, seed, "validation")
    if len(groups) < 2:
        raise InputError("Holding out samples needs at least two subjects or distinct images.")
    held = groups.pop()
    while len(groups) > 1 and len(held) < round(fraction * len(samples)):
        held += groups.pop()
    return [id for group in groups for id in group], held


def limited(fold: Fold, limit: int | None, seed: int) -> Fold:
    """The fold with its splits sorted, and cut to `limit` samples each."""

    def keep(ids: Sequence[str]) -> list[str]:
        return sorted(ids if limit is None else shuffled(ids, seed, "limit")[:limit])

    return replace(fold, train=keep(fold.train), val=keep(fold.val), test=keep(fold.test))
