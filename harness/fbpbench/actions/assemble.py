"""From finished folds to a record. Every kind of result goes through here."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from fbpbench.actions.workspace import Workspace
from fbpbench.data.loading import Data
from fbpbench.files import clear_all_leftovers, clear_leftovers
from fbpbench.results.predictions import Predictions, read_predictions, write_predictions
from fbpbench.results.record import FoldResult, Header, PredictionsFile, Record, Score, write_json
from fbpbench.results.store import (
    FOLD_RESULT,
    RECORD,
    Run,
    finished_fold,
    finished_folds,
    finished_run,
    fold_folder,
    open_if_sound,
    require_contained,
)
from fbpbench.scoring.score import score_folds


def finish_fold(
    folder: Path,
    data: Data,
    fold: int,
    files: Mapping[PredictionsFile, Predictions],
    facts: Mapping[str, Any],
) -> None:
    place, splits = fold_folder(folder, fold), data.folds[fold]
    hashes = {name: write_predictions(place / name, part, data.dataset.classes) for name, part in files.items()}
    counts = {"n_train": len(splits.train), "n_val": len(splits.val), "n_test": len(splits.test)}
    fields = {"fold": fold, "files": hashes, **counts, **facts, "seconds": round(facts["seconds"], 3)}
    write_json(place / FOLD_RESULT, FoldResult.model_validate(fields))


def store_folds(
    header: Header,
    data: Data,
    folds: Sequence[int],
    produce: Callable[[int], tuple[Predictions, Mapping[str, Any]]],
    workspace: Workspace,
    force: bool = False,
    prepare: Callable[[Path], None] | None = None,
) -> Run:
    """Store a result that needs no training. `produce` gives a fold's predictions and facts.

    If any fold is stored, `prepare` first puts whatever else belongs in the folder there.
    """
    folder = workspace.out / header.id
    require_contained(folder)
    open_if_sound(folder)  # A newer format is refused before anything is replaced.
    if produced := {fold: produce(fold) for fold in folds if force or not finished_fold(folder, fold)}:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            clear_all_leftovers(folder)
            if prepare:
                prepare(folder)
            for fold, (predictions, facts) in produced.items():
                if force or not finished_fold(folder, fold):
                    finish_fold(folder, data, fold, {"predictions.csv": predictions}, facts)
    return assemble(header, data, folder, workspace)


def assemble(header: Header, data: Data, folder: Path, workspace: Workspace) -> Run:
    """The record of the folds that are finished, written anew only if they changed."""
    workspace.remember_place(data)
    if stored := finished_run(folder, data.folds):  # Without the lock, so that a read-only store will do.
        return stored
    with FileLock(folder / ".lock"):
        clear_leftovers(folder / RECORD)
        folds = finished_folds(folder, data.folds)
        numbers = [result.fold for result in folds]

        def score(name: PredictionsFile) -> Score:
            files = {fold: fold_folder(folder, fold) / name for fold in numbers}
            predictions = {fold: read_predictions(file, data.dataset.classes) for fold, file in files.items()}
            return score_folds(data, predictions, header.same_scale)

        shortfalls = data.shortfalls(numbers)
        record = Record(
            **dict(header),
            dataset=data.name,
            edition=data.dataset.edition,
            protocol=data.protocol,
            sampling=data.sampling,
            task=data.dataset.task,
            classes=list(data.dataset.classes),
            table=data.table_digest(numbers),
            images=data.images_digest,
            official=not shortfalls,
            shortfalls=shortfalls,
            leaky=data.dataset.leaky,
            generated=data.dataset.generated,
            private=data.dataset.private,
            seconds=round(sum(result.seconds for result in folds), 3),
            folds=folds,
            score=score("predictions.csv"),
            last=score("predictions-last.csv") if header.selection == "best-test" else None,
        )
        write_json(folder / RECORD, record)
        return Run(folder, record)
