"""Scoring a result's folds: the one place where predictions meet test labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fbpbench.data.loading import Data
from fbpbench.errors import InputError
from fbpbench.results.predictions import Predictions
from fbpbench.results.record import Metrics, Score, Subgroup
from fbpbench.scoring.bootstrap import resample_main_metric
from fbpbench.scoring.metrics import classification_metrics, confusion, defined, regression_metrics

CORRELATIONS = ("pc", "srcc")


def score_folds(data: Data, predictions: Mapping[int, Predictions], same_scale: bool = True) -> Score:
    """Regression is averaged over folds, as the papers do. Classification is pooled: a fold may lack a class."""
    for fold, splits in predictions.items():
        if data.scored not in splits or list(splits[data.scored].ids) != list(data.scored_ids(fold)):
            raise InputError(f"The predictions of fold {fold} do not cover exactly its {data.scored} split.")
    parts = [splits[data.scored] for splits in predictions.values()]
    ids = [id for part in parts for id in part.ids]
    samples = [data.samples[id] for id in ids]
    predicted, true = np.concatenate([part.values for part in parts]), data.targets(ids)
    folds = np.repeat(list(predictions), [len(part.ids) for part in parts])
    spread = np.array([sample.spread for sample in samples], dtype=float)

    def measure(rows: Any) -> Metrics:
        if data.dataset.classes:
            return classification_metrics(predicted[rows], true[rows])
        metrics = regression_metrics(predicted[rows], true[rows], spread[rows])
        return {name: value if same_scale or name in CORRELATIONS else None for name, value in metrics.items()}

    groups: dict[str, dict[str, list[int]]] = {}
    for row, sample in enumerate(samples):
        for attribute, value in sample.attributes.items():
            groups.setdefault(attribute, {}).setdefault(value, []).append(row)
    subgroups = {
        # The error of a group of one would give away its label.
        attribute: {
            value: Subgroup(n=len(rows), metrics=measure(rows))
            for value, rows in sorted(values.items())
            if len(rows) > 1
        }
        for attribute, values in sorted(groups.items())
    }
    units = [f"sample {s.id}" if s.subject is None else f"subject {s.subject}" for s in samples]
    per_fold = [measure(folds == fold) for fold in predictions]
    return Score(
        metrics=measure(slice(None)) if data.dataset.classes else mean_metrics(per_fold),
        folds=per_fold,
        subgroups=subgroups,
        confusion=confusion(predicted, true).tolist() if data.dataset.classes else None,
        resamples=[defined(value) for value in resample_main_metric(predicted, true, folds, units).round(7)],
    )


def mean_metrics(parts: list[Metrics]) -> Metrics:
    """A mean is undefined if any of its parts is."""
    return {name: defined(np.array([part.get(name) for part in parts], dtype=float).mean()) for name in parts[0]}
