"""The checks of a dataset, under one protocol."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fbpbench.checks.trial import Finding, attempt, expect
from fbpbench.contracts.entries import DatasetEntry
from fbpbench.data.crops import cropper
from fbpbench.data.folds import shuffled
from fbpbench.data.loading import Data, load_dataset, settle_folds
from fbpbench.data.sampling import Sampling
from fbpbench.plugins.plugin import Plugin
from fbpbench.recipes import load_recipe

IMAGES_TO_READ = 32


def check_dataset(plugin: Plugin[DatasetEntry], protocol: str, root: Path) -> Iterator[Finding]:
    def load() -> Data:
        return settle_folds(plugin, root, load_dataset(plugin, root, protocol, 0), Sampling(protocol=protocol), False)

    loaded: list[Data] = []
    yield (sound := attempt("sound samples and disjoint splits", lambda: loaded.append(load())))
    if sound.problem:
        return
    data = loaded[0]

    def crops() -> None:
        cut = cropper(data, data.dataset.crop, 32)
        for id in shuffled(data.samples, 0, "check")[:IMAGES_TO_READ]:
            expect(cut(data.samples[id])[0].dtype == np.uint8, f"The pixels of {id} must be uint8.")

    unseeded = "Loading twice gives different samples or folds. Sort what you list, and seed with request.split_seed."
    other_task = (
        f"The entry's tasks leave out {data.dataset.task}, which is what this dataset is. Correct them, or `classes`."
    )
    yield attempt("task", lambda: expect(data.dataset.task in plugin.entry.tasks, other_task))
    yield attempt("default recipe", lambda: load_recipe(data.dataset.recipe))
    yield attempt("images crop", crops)
    yield attempt("repeats under a seed", lambda: expect(load().identity == data.identity, unseeded))
