"""Copying records and predictions to where the leaderboard is built from."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from fbpbench.actions.workspace import Workspace
from fbpbench.cache import lock_for
from fbpbench.errors import InputError
from fbpbench.files import clear_all_leftovers, clear_leftovers, written_aside
from fbpbench.results.record import Submission, write_json
from fbpbench.results.store import RECORD, SUBMISSION, Run, fold_folder, open_if_sound, require_contained

RESULTS = Path("leaderboards/results")


def publish(
    runs: Iterable[str | Path | Run],
    to: str | Path = RESULTS,
    *,
    author: str | None = None,
    plugin_source: str | None = None,
    force: bool = False,
    may_expose: Callable[[Run], bool] = lambda run: False,
    workspace: Workspace | None = None,
) -> list[Path]:
    """All runs are checked before any is copied. `may_expose` is asked about runs on a user's own data."""
    workspace, results = workspace or Workspace(), Path(to)
    found = [workspace.find(run) for run in runs]
    for run in found:
        _require_publishable(run, results / run.id, force)
        if run.record.private and not may_expose(run):
            raise InputError(
                f"{run} is on your own data, and its predictions list the images' names. Add --yes to publish them."
            )
    with lock_for(results):
        clear_leftovers(results / "*")
        for run in found:
            folder = results / run.id
            if folder.exists():
                clear_all_leftovers(folder)
                _copy(run, folder)
            else:
                with written_aside(folder) as aside:
                    _copy(run, aside)
            if author or plugin_source:
                write_json(folder / SUBMISSION, Submission(author=author, plugin_source=plugin_source))
    return [results / run.id for run in found]


def _require_publishable(run: Run, folder: Path, force: bool) -> None:
    if run.record.sampling.tune:
        raise InputError(f"{run} is a --tune run, scored on validation data. Repeat it without --tune to publish it.")
    for fold in run.record.folds:
        for name in fold.files:
            run.checked_file(fold.fold, name)
    if folder.is_symlink():
        raise InputError(f"{folder} is a link to something outside the run's folder. Remove the link.")
    require_contained(folder)
    if (published := open_if_sound(folder)) and not force:
        files = {fold.fold: fold.files for fold in run.record.folds}
        if any(files.get(fold.fold) != fold.files for fold in published.record.folds):
            raise InputError(f"{folder} holds different predictions for {run}. Add --force to replace them.")


def _copy(run: Run, folder: Path) -> None:
    for fold in run.record.folds:
        for name in fold.files:
            with written_aside(fold_folder(folder, fold.fold) / name) as aside:
                shutil.copyfile(run.file(fold.fold, name), aside)
    write_json(folder / RECORD, run.record)
