"""One fold's trained model, rebuilt from its plugin and its stored weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fbpbench.arrays import Array
from fbpbench.contracts.dataset import Sample
from fbpbench.contracts.entries import ModelEntry
from fbpbench.contracts.model import Inputs
from fbpbench.errors import InputError
from fbpbench.plugins.options import join_spec, split_spec
from fbpbench.plugins.registry import Registry
from fbpbench.plugins.returns import checked_predictions
from fbpbench.results.store import WEIGHTS, Run
from fbpbench.training.estimators import build_estimator, embed
from fbpbench.training.seeds import seed_everything
from fbpbench.training.weights import read_preprocessing, read_weights

if TYPE_CHECKING:
    from fbpbench.training.network import Network


class Trained:
    def __init__(self, run: Run, fold: int, registry: Registry, device: str, precision: str) -> None:
        if (training := run.record.training) is None:
            raise InputError(f"{run} holds predictions only, and no trained model.")
        file = run.file(fold, WEIGHTS)
        self.preprocessing, self._fitted = read_preprocessing(file), read_weights(file)
        self._device, self._precision = device, training.precision if precision == "auto" else precision
        if self._precision not in ("auto", "fp32", "bf16", "fp16"):
            raise InputError(f"The record of {run} names an unknown precision.")
        spec = join_spec(split_spec(training.model)[0], training.options.get("model", {}))
        self.plugin = registry.resolve(ModelEntry, spec)
        self.network: Network | None = None
        if self.plugin.entry.estimator:
            if self.plugin.file_hashes() != training.files:  # Unlike a network, it does not store them.
                raise InputError(f"{run} needs the files that it was fitted with, unchanged: {training.model}.")
            seed_everything(*run.record.seeds)
            self._estimator = build_estimator(self.plugin, self.preprocessing.task)
        else:
            self.network = self._load_network(run)

    def predict(self, images: Array, rows: Array, samples: Sequence[Sample]) -> Array:
        """For some rows of uint8 crops, and the samples that they show."""
        fields = self.preprocessing.fields(samples, self.plugin.entry.reads)
        if self.network is not None:
            from fbpbench.training.feed import Feed

            values = self.network.predict(Feed(images, rows, fields, self.network.hardware.device))
        else:
            features = None
            if self._estimator.size:
                embeds = self._estimator.embed is not None
                features = (
                    embed(self._estimator, images, rows, self._device, self._precision)
                    if embeds
                    else np.asarray(images[rows])
                )
            values = self._estimator.predict(Inputs(features, **fields), self._fitted)
        return checked_predictions(values, len(samples), self.preprocessing.task)

    def _load_network(self, run: Run) -> "Network":
        import torch

        from fbpbench.training.devices import choose_hardware
        from fbpbench.training.network import Network

        model = self.plugin.build(replace(self.preprocessing.task, pretrained=False))
        network = Network(model, self.preprocessing, choose_hardware(self._device, self._precision))
        changed = InputError(
            f"The plugin {self.plugin.entry.name} has changed since {run} was trained: the weights do not fit it."
        )
        if network.preprocessing != self.preprocessing:
            raise changed
        try:
            network.load_state_dict({name: torch.from_numpy(array) for name, array in self._fitted.items()})
        except RuntimeError:
            raise changed from None
        self._fitted = {}
        return network.eval()
