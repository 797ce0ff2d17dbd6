"""A dataset under one protocol, checked, with its folds settled and its content hashed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from fbpbench.arrays import Array, fingerprint
from fbpbench.contracts.dataset import Dataset, Fold, Request, Sample
from fbpbench.contracts.entries import DatasetEntry
from fbpbench.data.folds import hold_out, limited
from fbpbench.data.images import image_digests
from fbpbench.data.locate import DataNotFound
from fbpbench.data.sampling import Sampling
from fbpbench.data.soundness import check_dataset
from fbpbench.errors import InputError, unknown
from fbpbench.files import digest
from fbpbench.plugins.plugin import Plugin

VAL_FRACTION = 0.15


@dataclass(frozen=True, eq=False)
class Data:
    plugin: Plugin[DatasetEntry]
    root: Path
    dataset: Dataset
    sampling: Sampling
    folds: dict[int, Fold]
    """By number, from 1. Under `--tune` their test splits are empty."""

    @property
    def name(self) -> str:
        return self.plugin.entry.name

    @property
    def protocol(self) -> str:
        return str(self.sampling.protocol)

    @property
    def scored(self) -> Literal["val", "test"]:
        return "val" if self.sampling.tune else "test"

    @cached_property
    def samples(self) -> dict[str, Sample]:
        return {sample.id: sample for sample in sorted(self.dataset.samples, key=lambda sample: sample.id)}

    @cached_property
    def used(self) -> list[Sample]:
        """The samples to crop: all of them unless limited, so that runs share one cache."""
        if self.sampling.limit is None:
            return list(self.samples.values())
        ids = {id for fold in self.folds.values() for id in (*fold.train, *fold.val, *fold.test)}
        return [self.samples[id] for id in sorted(ids)]

    @cached_property
    def image_hashes(self) -> dict[str, str]:
        return dict(zip(self.samples, image_digests(list(self.samples.values())), strict=True))

    @cached_property
    def images_digest(self) -> str:
        return digest(self.image_hashes)[:16]

    @cached_property
    def identity(self) -> str:
        """A hash of all that the data brings to a result."""
        dataset = self.dataset
        fields = [
            (
                float(s.target),
                s.subject,
                s.spread,
                fingerprint(s.landmarks),
                fingerprint(s.histogram),
                dict(s.attributes),
            )
            for s in self.samples.values()
        ]
        folds = [(fold.train, fold.val, fold.test) for fold in self.folds.values()]
        shape = (list(dataset.classes), dataset.score_range, list(dataset.levels), dataset.eyes)
        sampling = (self.protocol, self.sampling.limit, self.sampling.tune)
        return digest(self.plugin.identity(), self.images_digest, fields, folds, shape, sampling)

    def asked_folds(self, fold: int | None) -> list[int]:
        """The one fold named, or else all."""
        if fold is not None and fold not in self.folds:
            raise InputError(f"There is no fold {fold}: {self.protocol} has {len(self.folds)}, counted from 1.")
        return [fold] if fold else list(self.folds)

    def scored_ids(self, fold: int) -> Sequence[str]:
        return self.folds[fold].val if self.sampling.tune else self.folds[fold].test

    def targets(self, ids: Sequence[str]) -> Array:
        return np.array([self.samples[id].target for id in ids], dtype=int if self.dataset.classes else float)

    def table_digest(self, folds: Sequence[int]) -> str:
        """Results with one digest were scored on the same ids, labels, subjects and folds."""
        rows = [
            [(id, f"{self.samples[id].target:.6g}", self.samples[id].subject) for id in self.scored_ids(fold)]
            for fold in folds
        ]
        return digest(self.scored, list(self.dataset.classes), rows, *filter(None, [self.dataset.edition]))[:16]

    def shortfalls(self, folds: Sequence[int]) -> list[str]:
        """Why a result on these folds is not official. Empty if it is."""
        official, reasons = self.dataset.official, []
        if self.sampling.tune:
            reasons.append("scored on validation data")
        if self.sampling.limit is not None:
            reasons.append(f"limited to {self.sampling.limit} samples per split")
        if len(folds) < len(self.folds):
            reasons.append(f"{len(folds)} of {len(self.folds)} folds")
        tested = sum(len(fold.test) for fold in self.dataset.folds)
        subjects = len({sample.subject for sample in self.dataset.samples})
        if official.samples not in (None, len(self.samples)):
            reasons.append(f"this copy has {len(self.samples)} samples, not {official.samples}")
        elif official.subjects not in (None, subjects):
            reasons.append(f"this copy has {subjects} subjects, not {official.subjects}")
        elif official.test_samples not in (None, tested):
            reasons.append(f"this copy has {tested} test samples, not {official.test_samples}")
        elif not reasons and official.digest not in (None, self.table_digest(folds)):
            reasons.append("this copy's test ids or labels differ from the official ones")
        return reasons


def load_dataset(plugin: Plugin[DatasetEntry], root: Path, protocol: str, split_seed: int) -> Dataset:
    entry = plugin.entry
    if protocol not in entry.protocols:
        raise unknown(f"protocol of {entry.name} named", protocol, entry.protocols)
    try:
        dataset: Dataset = plugin.build(Request(root, protocol, split_seed))
    except DataNotFound as error:
        raise DataNotFound(
            f"Cannot find {entry.name}: looked under {root.absolute()} for {error}. Point --data-root or "
            f"FBPBENCH_DATA at the dataset's folder, or at one above it. {entry.obtain}".rstrip()
        ) from None
    check_dataset(dataset)
    return dataset


def settle_folds(
    plugin: Plugin[DatasetEntry], root: Path, dataset: Dataset, sampling: Sampling, needs_val: bool
) -> Data:
    """Take validation data where the protocol has none, then apply `--limit` and `--tune`."""
    fraction = sampling.val_fraction
    if all(fold.val for fold in dataset.folds):
        fraction = None
    elif needs_val or sampling.tune:
        if fraction == 0:
            raise InputError("--tune and --select best-val need validation data, so --val-fraction cannot be 0.")
        fraction = fraction or VAL_FRACTION
    samples = {sample.id: sample for sample in dataset.samples}
    folds = {}
    for number, fold in enumerate(dataset.folds, 1):
        if fraction and not fold.val:
            train, val = hold_out([samples[id] for id in sorted(fold.train)], fraction, sampling.split_seed)
            fold = replace(fold, train=train, val=val)
        fold = limited(fold, sampling.limit, sampling.split_seed)
        folds[number] = replace(fold, test=()) if sampling.tune else fold
    protocol = dataset.protocol or str(sampling.protocol)
    settled = {"dataset": plugin.spec(), "protocol": protocol, "val_fraction": fraction or None}
    return Data(plugin, root, dataset, sampling.model_copy(update=settled), folds)
