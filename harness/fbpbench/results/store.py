"""Run folders, and finding one by its id."""

import json
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fbpbench.errors import InputError, examples
from fbpbench.files import file_digest
from fbpbench.results.predictions import Predictions, read_predictions
from fbpbench.results.record import FoldResult, NewerFormat, PredictionsFile, Record, read_record

RECORD = "record.json"
FOLD_RESULT = "fold.json"
HISTORY = "history.csv"
WEIGHTS = "weights.safetensors"
SEEN = "seen.txt"
SUBMISSION = "submission.json"
CHECKPOINT = "checkpoint.safetensors"


def fold_folder(folder: Path, fold: int) -> Path:
    return folder / f"fold-{fold}"


class Escape(InputError):
    """Not damage: a folder that holds such a thing must never be rebuilt over."""


def contained(folder: Path, path: Path) -> Path:
    """Folders come from other people, so links out of them are refused, and so are pipes and devices."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise Escape(f"{path} is a link to something outside the run's folder. Remove the link.")
    with suppress(OSError):  # One look only, since another process may be renaming it.
        if stat.S_IFMT(path.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
            raise Escape(f"{path} is not a plain file. Remove it.")
    return path


def require_contained(folder: Path) -> None:
    """Before anything is written into a folder that may be there already."""
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            contained(folder, Path(parent, name))


@dataclass(frozen=True)
class Run:
    """A stored result: a training, a fusion, an import or an evaluation."""

    path: Path
    record: Record

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.record.score.metrics

    @property
    def fold_numbers(self) -> list[int]:
        return [fold.fold for fold in self.record.folds]

    def __str__(self) -> str:
        return f"{self.id} ({self.record.name})"

    def file(self, fold: int, name: str) -> Path:
        """A file that must exist."""
        path = contained(self.path, fold_folder(self.path, fold) / name)
        if not path.is_file():
            raise InputError(f"{path} is missing. Use the whole run folder, or repeat: {self.record.command}")
        return path

    def checked_file(self, fold: int, name: PredictionsFile) -> Path:
        path = self.file(fold, name)
        if file_digest(path) != self.record.folds[self.fold_numbers.index(fold)].files[name]:
            raise InputError(
                f"{path} is not the file that the record describes: it was edited or damaged. "
                f"Restore it, or repeat: {self.record.command}"
            )
        return path

    @property
    def fair_file(self) -> PredictionsFile:
        """The predictions that no test label helped to pick."""
        return "predictions-last.csv" if self.record.last else "predictions.csv"

    def predictions(self, fold: int, name: PredictionsFile = "predictions.csv") -> Predictions:
        return read_predictions(self.checked_file(fold, name), self.record.classes)

    def members(self) -> list["Run"]:
        folders = [contained(self.path, self.path / "members" / member.id) for member in self.record.members]
        if not all(
            (folder / RECORD).is_file() and not (folder.is_symlink() or folder.parent.is_symlink())
            for folder in folders
        ):
            raise InputError(f"{self.path} lacks its members. Use the whole folder that `fuse` wrote.")
        return [open_run(folder) for folder in folders]

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        record = self.record
        fields = record.model_dump(mode="json", exclude={"folds", "score", "last"})
        folds = [
            fold.model_dump(mode="json", exclude={"files"})
            | {"metrics": metrics, "predictions": str(fold_folder(self.path, fold.fold) / "predictions.csv")}
            for fold, metrics in zip(record.folds, record.score.folds, strict=True)
        ]
        first = {"id": self.id, "name": record.name, "path": str(self.path), "metrics": self.metrics}
        score = record.score.model_dump(include={"subgroups", "confusion"})
        last = {"last_epoch_metrics": record.last.metrics} if record.last else {}
        return first | fields | score | last | {"folds": folds}


def open_run(folder: Path) -> Run:
    return Run(folder, read_record(contained(folder, folder / RECORD)))


def open_if_sound(folder: Path) -> Run | None:
    """The run in the folder, unless its record is absent or damaged."""
    try:
        return open_run(folder)
    except (NewerFormat, Escape):
        raise
    except (FileNotFoundError, InputError):
        return None


def run_folders(store: Path) -> list[Path]:
    return sorted(file.parent for file in store.glob(f"[!.]*/{RECORD}"))


def find_run(store: Path, reference: "str | Path | Run") -> Run:
    """By id, by a unique prefix of one, or by folder."""
    if isinstance(reference, Run):
        return reference
    if (Path(reference) / RECORD).is_file():
        return open_run(Path(reference))
    matches = [folder for folder in run_folders(store) if folder.name.startswith(str(reference).lower())]
    if len(matches) > 1:
        raise InputError(f"{reference} could be {examples(folder.name for folder in matches)}. Give more of the id.")
    if not matches:
        raise InputError(f"No finished run {reference} in {store}. `fbpbench list runs` shows those there are.")
    return open_run(matches[0])


def finished_run(folder: Path, folds: Iterable[int]) -> Run | None:
    """The run in the folder, if its record describes just those of `folds` that are finished."""
    stored = open_if_sound(folder)
    return stored if stored and stored.record.folds == finished_folds(folder, folds) else None


def finished_folds(folder: Path, folds: Iterable[int]) -> list[FoldResult]:
    return [result for fold in folds if (result := finished_fold(folder, fold))]


def finished_fold(folder: Path, fold: int) -> FoldResult | None:
    """A fold is finished once its result is written and its predictions match that."""
    place = fold_folder(folder, fold)
    try:
        result = FoldResult.model_validate(json.loads(contained(folder, place / FOLD_RESULT).read_bytes()))
        hashes = {name: file_digest(contained(folder, place / name)) for name in result.files}
        return result if hashes == result.files else None
    except (FileNotFoundError, ValueError, RecursionError):
        return None
