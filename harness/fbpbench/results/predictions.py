"""`predictions.csv`: one row per validation or test sample. Every score is computed from this file."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fbpbench.arrays import Array
from fbpbench.cells import to_csv, unguard
from fbpbench.errors import InputError
from fbpbench.files import file_digest, write_text


@dataclass(frozen=True, eq=False)
class Predicted:
    ids: Sequence[str]
    values: Array
    """Scores (n,) or probabilities (n, classes)."""


Predictions: TypeAlias = Mapping[str, Predicted]
"""By split: `val`, `test` or both."""


def write_predictions(path: Path, predictions: Predictions, classes: Sequence[str]) -> str:
    """Write the file and return its SHA-256."""
    rows = [["id", "split", "prediction", *classes]]
    for split, predicted in sorted(predictions.items(), reverse=True):
        for id, value in zip(predicted.ids, predicted.values.tolist(), strict=True):
            numbers = [f"{number:.9g}" for number in (value if classes else [value])]
            named = [classes[numbers.index(max(numbers, key=float))]] if classes else []
            rows.append([id, split, *named, *numbers])
    write_text(path, to_csv(rows))
    return file_digest(path)


def read_predictions(path: Path, classes: Sequence[str]) -> Predictions:
    predictions = {}
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))[1:]
        for split in ("val", "test"):
            if chosen := [row for row in rows if row[1] == split]:
                values = np.array([row[3:] if classes else row[2] for row in chosen], dtype=float)
                shape = (len(chosen), len(classes)) if classes else -1
                predictions[split] = Predicted([unguard(row[0]) for row in chosen], values.reshape(shape))
    except (ValueError, IndexError, csv.Error):
        raise InputError(f"The predictions in {path} are damaged. Repeat the run with --force.") from None
    return predictions
