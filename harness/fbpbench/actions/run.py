"""Training a run's folds, each under its own lock, and returning the stored result."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fbpbench.actions.assemble import assemble, finish_fold
from fbpbench.actions.lineage import seen_by, seen_in_fold
from fbpbench.actions.plan import Plan, plan_run
from fbpbench.actions.spec import RunSpec, parse
from fbpbench.actions.workspace import Workspace
from fbpbench.errors import examples
from fbpbench.files import clear_all_leftovers, write_text
from fbpbench.messages import say
from fbpbench.results.predictions import Predictions
from fbpbench.results.record import PredictionsFile
from fbpbench.results.store import CHECKPOINT, SEEN, Run, finished_fold, fold_folder, open_if_sound, require_contained
from fbpbench.training.job import Outcome


def run(model: str | None = None, *, workspace: Workspace | None = None, **options: Any) -> Run:
    """Train, score and store a run, or return it if it is finished. Options are those of `fbpbench run`."""
    workspace = workspace or Workspace()
    spec = parse(RunSpec, options | {"model": model})
    plan = plan_run(spec, workspace)
    require_contained(plan.folder)
    stored = open_if_sound(plan.folder)
    devices = {fold.machine.device for fold in stored.record.folds if fold.machine} if stored else set()
    if spec.device != "auto" and spec.device.partition(":")[0] not in devices:
        from fbpbench.training.devices import choose_hardware

        choose_hardware(spec.device)
    left = [fold for fold in plan.folds if spec.force or not finished_fold(plan.folder, fold)]
    for fold in set(plan.folds) - set(left):
        _drop_checkpoint(fold_folder(plan.folder, fold))
    if left:
        recipe = f", recipe {plan.header.training.recipe}" if plan.header.training and plan.job.recipe else ""
        say(f"Run {plan.header.id}: {plan.header.name} on {plan.job.data.name} {plan.job.data.protocol}{recipe}.")
    else:
        say(f"Run {plan.header.id} is already finished. --force trains it again.")
    for position, fold in enumerate(left):
        _run_fold(plan, fold, spec.force, len(left) - position)
        if fold != left[-1]:
            assemble(plan.header, plan.job.data, plan.folder, workspace)
    return assemble(plan.header, plan.job.data, plan.folder, workspace)


def _drop_checkpoint(folder: Path) -> None:
    """A kill can leave one in a finished fold. If the fold is locked, it belongs to a forced run."""
    if (folder / CHECKPOINT).exists():
        with suppress(Timeout, OSError), FileLock(folder / ".lock", blocking=False):
            (folder / CHECKPOINT).unlink()


def _run_fold(plan: Plan, fold: int, force: bool, folds_left: int) -> None:
    folder, data = fold_folder(plan.folder, fold), plan.job.data
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Another process is training fold {fold}. Waiting for it.")
        lock.acquire()
    try:
        if not force and finished_fold(plan.folder, fold):
            return
        clear_all_leftovers(folder)
        if force:
            (folder / CHECKPOINT).unlink(missing_ok=True)
        outcome = _train(plan, fold, folder, folds_left)
        if guessed := outcome.facts["guessed_crops"]:
            cut = (
                "no landmarks, and got the typical box"
                if plan.job.crop == "aligned"
                else "no face found, and were kept whole"
            )
            say(f"{len(guessed)} image(s) had {cut}: {examples(guessed)}.")
        seen, facts = seen_in_fold(data, fold), outcome.facts
        if plan.origins:
            source, source_fold = plan.origins[fold]
            seen |= seen_by(source, [source_fold])
            facts = facts | {"weights": " + ".join(filter(None, [source.record.folds[0].weights, f"run {source.id}"]))}
        write_text(folder / SEEN, "\n".join(sorted(seen)) + "\n")
        files: dict[PredictionsFile, Predictions] = {"predictions.csv": outcome.predictions}
        if outcome.last:
            files["predictions-last.csv"] = outcome.last
        finish_fold(plan.folder, data, fold, files, facts)
        (folder / CHECKPOINT).unlink(missing_ok=True)
    finally:
        lock.release()


def _train(plan: Plan, fold: int, folder: Path, folds_left: int) -> Outcome:
    if plan.job.model.entry.estimator:
        from fbpbench.training.estimators import fit_estimator

        return fit_estimator(plan.job, fold, folder)
    from fbpbench.training.networks import train_network

    return train_network(plan.job, fold, folder, folds_left)
