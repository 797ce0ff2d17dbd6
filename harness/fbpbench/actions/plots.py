"""Drawing a stored run."""

import csv
from pathlib import Path

import numpy as np

from fbpbench.actions.workspace import Workspace
from fbpbench.arrays import Array
from fbpbench.errors import InputError
from fbpbench.files import written_aside
from fbpbench.messages import say
from fbpbench.reports import run_plots
from fbpbench.results.store import HISTORY, Run, fold_folder


def plot_run(run: str | Path | Run, to: str | Path | None = None, *, workspace: Workspace | None = None) -> list[Path]:
    """Learning curves, and predicted against true or the confusion matrix. By default, in the run's folder."""
    workspace = workspace or Workspace()
    stored = workspace.find(run)
    record, folder = stored.record, Path(to) if to else stored.path
    written = []
    if all((fold_folder(stored.path, fold) / HISTORY).exists() for fold in stored.fold_numbers):
        histories = {fold: _history(stored.file(fold, HISTORY)) for fold in stored.fold_numbers}
        written.append(folder / "learning-curves.png")
        with written_aside(written[-1]) as aside:
            run_plots.learning_curves(aside, record.name, histories)
    if record.score.confusion:
        written.append(folder / "confusion-matrix.png")
        with written_aside(written[-1]) as aside:
            run_plots.confusion_matrix(aside, record.name, np.array(record.score.confusion), record.classes)
        return written
    try:
        data = workspace.data_of(record)
    except InputError as error:
        say(f"Predicted against true needs the labels. {error}")
        return written
    parts = [stored.predictions(fold)[data.scored] for fold in stored.fold_numbers]
    true = data.targets([id for part in parts for id in part.ids])
    written.append(folder / "predicted-against-true.png")
    with written_aside(written[-1]) as aside:
        run_plots.predicted_against_true(aside, record.name, np.concatenate([part.values for part in parts]), true)
    return written


def _history(path: Path) -> dict[str, Array]:
    try:
        header, *rows = csv.reader(path.read_text("utf-8").splitlines())
        columns = np.array([[cell or "nan" for cell in row] for row in rows], dtype=float).T
        history = dict(zip(header, columns, strict=True))
        return {"loss": history["loss"]} | history
    except (ValueError, KeyError, csv.Error):
        raise InputError(f"{path} is damaged. Remove it to draw the other plots.") from None
