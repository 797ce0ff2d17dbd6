"""Running a suite: plan every run, train the folds that are left, then fuse."""

import functools
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fbpbench.actions.assemble import assemble
from fbpbench.actions.fuse import fuse
from fbpbench.actions.plan import Plan, plan_run
from fbpbench.actions.spec import parse
from fbpbench.actions.workspace import Workspace
from fbpbench.contracts.entries import FusionEntry
from fbpbench.contracts.task import Task
from fbpbench.data.locate import DataNotFound
from fbpbench.errors import InputError
from fbpbench.files import digest, write_text
from fbpbench.messages import say
from fbpbench.plugins.returns import checked_fusion
from fbpbench.results.store import Run, finished_fold
from fbpbench.sweeps.local import run_locally
from fbpbench.sweeps.slurm import run_on_slurm
from fbpbench.sweeps.suite import Point, Slurm, Suite, expand, load_suite
from fbpbench.sweeps.unit import Failure, Unit


@dataclass(frozen=True)
class Planned:
    id: str
    name: str
    dataset: str
    protocol: str
    seed: int
    done: list[int]
    left: list[int]
    """Folds, when the sweep began."""


@dataclass(frozen=True)
class Fused:
    fusion: str
    name: str | None
    members: tuple[str, ...]


@dataclass(frozen=True)
class Sweep:
    planned: list[Planned]
    fusions: list[Fused]
    failures: list[Failure]
    results: list[Run] = field(default_factory=list)


def sweep(
    suite: str | Path,
    *,
    dry_run: bool = False,
    jobs: int = 1,
    slurm: Mapping[str, Any] | None = None,
    workspace: Workspace | None = None,
    **overrides: Any,
) -> Sweep:
    """`overrides` apply to every run. `slurm`, even if empty, sends the jobs to a cluster with those settings."""
    workspace, loaded = workspace or Workspace(), load_suite(str(suite))
    failures: list[Failure] = []
    points = _plan(expand(loaded, overrides, workspace, Path(suite).parent), workspace, failures)
    plans = {plan.header.id: plan for _, plan in points}
    units = {
        (plan.header.id, fold): Unit(plan.header.id, plan.header.name, fold, point.spec.model_dump())
        for point, plan in points
        for fold in plan.folds
    }
    left = [unit for unit in units.values() if not finished_fold(plans[unit.id].folder, unit.fold)]
    outcome = Sweep(_planned(plans, list(units), left), _fusions(loaded, points, workspace), failures)
    if dry_run:
        return outcome

    logs, reported = workspace.out / "logs", 0

    def report(unit: Unit, failure: Failure | None) -> None:
        nonlocal reported
        reported += 1
        failures.extend([failure] if failure else [])
        say(f"[{reported}/{len(left)}] {unit}: {'failed' if failure else 'done'}")

    say(f"{len(plans)} runs in {len(units)} jobs, {len(left)} left." + f" Logs are in {logs}." * bool(left))
    if left:
        logs.mkdir(parents=True, exist_ok=True)
        if slurm is None:
            run_locally(left, workspace, jobs, logs, report)
        else:
            given = {key: value for key, value in slurm.items() if value is not None}
            run_on_slurm(left, workspace, parse(Slurm, loaded.slurm.model_dump() | given), logs, report)
    unfinished = {unit.id for unit in left if not finished_fold(plans[unit.id].folder, unit.fold)}
    runs = {
        id: assemble(plan.header, plan.job.data, plan.folder, workspace)
        for id, plan in plans.items()
        if id not in unfinished
    }
    outcome.results.extend(runs.values())
    for fused in outcome.fusions:
        _fuse(fused, runs, workspace, outcome, logs)
    return outcome


def demo(workspace: Workspace | None = None) -> Sweep:
    """Train, fuse and rank on generated faces. Nothing is downloaded."""
    return sweep("demo", workspace=workspace)


def _plan(points: list[Point], workspace: Workspace, failures: list[Failure]) -> list[tuple[Point, Plan]]:
    """A mistake in the suite stops it before any training. A dataset that is absent fails only its own runs."""
    planned = []
    absent: dict[str | None, DataNotFound] = {}
    for point in points:
        try:
            if point.spec.dataset not in absent:
                planned.append((point, plan_run(point.spec, workspace)))
        except DataNotFound as error:
            absent[point.spec.dataset] = error
    if not planned:
        raise next(iter(absent.values()))
    failures.extend(Failure(f"all runs on {dataset}", str(error)) for dataset, error in absent.items())
    return planned


def _planned(plans: Mapping[str, Plan], asked: list[tuple[str, int]], left: list[Unit]) -> list[Planned]:
    waiting = {(unit.id, unit.fold) for unit in left}
    planned = {
        id: Planned(id, plan.header.name, plan.job.data.name, plan.job.data.protocol, plan.job.seed, [], [])
        for id, plan in plans.items()
    }
    for id, fold in asked:
        (planned[id].left if (id, fold) in waiting else planned[id].done).append(fold)
    return list(planned.values())


def _fusions(suite: Suite, points: list[tuple[Point, Plan]], workspace: Workspace) -> list[Fused]:
    fusions: dict[Fused, None] = {}
    table_of = functools.cache(lambda data: data.table_digest(list(data.folds)))
    for block in suite.fusions:
        groups: dict[object, dict[str, Plan]] = {}
        for point, plan in points:
            if not block.of or set(block.of) & set(point.tags):
                data, values = plan.job.data, [str(point.values.get(key.replace("-", "_"))) for key in block.by]
                key = (data.name, table_of(data), block.across_seeds or (plan.job.seed,), *values)
                groups.setdefault(key, {})[plan.header.id] = plan
        for fusion in block.fusion:
            plugin = workspace.registry.resolve(FusionEntry, fusion)
            for members in groups.values():
                first = next(iter(members.values()))
                data = first.job.data
                plugin.require_task(data.dataset.task, data.name)
                fits = checked_fusion(plugin.build(Task(data.dataset.task, tuple(data.dataset.classes)))).fit
                if fits and not all(
                    _validation(plan) == _validation(first) and all(_validation(plan)) for plan in members.values()
                ):
                    raise InputError(
                        f"{fusion} is fitted on validation predictions. Give its members one val_fraction."
                    )
                if len(members) > 1:
                    fusions[Fused(fusion, block.name, tuple(members))] = None
                else:
                    say(f"The fusion {block.name or fusion} is left out where it would have one member.")
    return list(fusions)


def _validation(plan: Plan) -> list[Sequence[str]]:
    return [fold.val for fold in plan.job.data.folds.values()]


def _fuse(fused: Fused, runs: Mapping[str, Run], workspace: Workspace, outcome: Sweep, logs: Path) -> None:
    what = fused.name or f"{fused.fusion} of {len(fused.members)} runs"
    if not runs.keys() >= set(fused.members):
        outcome.failures.append(Failure(what, "Not fused, since a member failed."))
        return
    try:
        outcome.results.append(
            fuse([runs[id] for id in fused.members], fused.fusion, name=fused.name, workspace=workspace)
        )
    except InputError as error:
        outcome.failures.append(Failure(what, str(error)))
    except Exception as error:
        log = logs / f"fusion-{digest(fused.fusion, fused.members)[:12]}.log"
        write_text(log, traceback.format_exc())
        outcome.failures.append(Failure(what, f"{type(error).__name__}: {error}", str(log)))
