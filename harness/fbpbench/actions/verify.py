"""Does a record agree with its predictions?"""

import math
from collections.abc import Iterator

import numpy as np

from fbpbench.data.loading import Data
from fbpbench.results.record import PredictionsFile, Score
from fbpbench.results.store import Run
from fbpbench.scoring.score import mean_metrics, score_folds

TOLERANCE = 1e-6


def faults(run: Run, data: Data | None) -> Iterator[str]:
    """With the data, every number is recomputed. Without, they can only be held against each other."""
    record = run.record
    if run.path.name != run.id:
        yield f"its folder should be named {run.id}"
    if data:
        shortfalls = data.shortfalls(run.fold_numbers)
        if (record.official, record.leaky) != (not shortfalls, data.dataset.leaky):
            yield f"it is wrongly marked as official or leaky ({'; '.join(shortfalls) or 'the data is complete'})"
    elif record.official and (record.sampling.limit or record.sampling.tune):
        yield "it is marked as official, but was limited or tuned"
    scores: dict[PredictionsFile, Score | None] = {"predictions.csv": record.score, "predictions-last.csv": record.last}
    for name, score in scores.items():
        if score is None:
            continue
        predictions = {fold: run.predictions(fold, name) for fold in run.fold_numbers}
        if data:
            stored, again = score.model_dump(), score_folds(data, predictions, record.same_scale).model_dump()
            if wrong := [part for part in stored if not _close(stored[part], again[part])]:
                yield f"its {' and '.join(wrong)} disagree with {name}"
            continue
        tested = [len(splits["test"].ids) if "test" in splits else 0 for splits in predictions.values()]
        if tested != [fold.n_test for fold in record.folds]:
            yield f"{name} has other numbers of test rows than the record"
        elif problem := _inconsistency(score, record.main_metric, tested):
            yield problem


def _inconsistency(score: Score, main: str, tested: list[int]) -> str | None:
    value = score.metrics[main]
    if score.confusion is None:
        expected = mean_metrics(score.folds)
    else:
        counts = np.array(score.confusion, ndmin=2)
        expected = score.metrics | {main: float(counts.trace() / max(counts.sum(), 1))}
    if not _close(score.metrics, expected):
        return "its metrics disagree with its own folds or confusion matrix"
    resamples = np.array(score.resamples, dtype=float)
    if value is not None and any(tested) and not np.isnan(resamples).any():
        low, high = np.quantile(resamples, [0.05, 0.95])
        if not low - TOLERANCE <= value <= high + TOLERANCE:
            return f"its {main} lies outside its own resamples"
    return None


def _close(one: object, other: object) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        # Epsilon needs the ratings, which either copy of the data may lack.
        keys = [key for key in one if key != "epsilon" or None not in (one[key], other.get(key))]
        return one.keys() == other.keys() and all(_close(one[key], other[key]) for key in keys)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_close, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return one == other
