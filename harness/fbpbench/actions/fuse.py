"""Fusing stored predictions. A fusion is fitted on validation data and never sees a test label."""

import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fbpbench.actions.assemble import store_folds
from fbpbench.actions.plan import PIPELINE_VERSION
from fbpbench.actions.spec import command_line
from fbpbench.actions.workspace import Workspace
from fbpbench.arrays import Array, Arrays
from fbpbench.contracts.entries import FusionEntry
from fbpbench.contracts.fusion import Fusion
from fbpbench.contracts.task import Task
from fbpbench.data.folds import deal, kin_groups
from fbpbench.data.loading import Data
from fbpbench.errors import InputError
from fbpbench.files import digest, written_aside
from fbpbench.messages import progress_bar
from fbpbench.plugins.returns import checked_arrays, checked_fusion, checked_predictions
from fbpbench.results.predictions import Predicted, Predictions
from fbpbench.results.provenance import describe_machine
from fbpbench.results.record import ID_LENGTH, Header, Selection
from fbpbench.results.store import RECORD, SEEN, WEIGHTS, Run, fold_folder
from fbpbench.training.seeds import seed_everything

CROSS_FITS = 5
NAMED_MEMBERS = 9


def fuse(
    runs: Iterable[str | Path | Run],
    fusion: str,
    *,
    name: str | None = None,
    dataset: str | None = None,
    force: bool = False,
    workspace: Workspace | None = None,
) -> Run:
    """Fuse runs of the same data and splits. `dataset` says where their data is, if it has moved."""
    workspace = workspace or Workspace()
    plugin = workspace.registry.resolve(FusionEntry, fusion)
    members = sorted(map(workspace.find, runs), key=lambda run: (run.record.name, run.record.seeds, run.id))
    _require_alike(members)
    first = min(members, key=lambda run: run.record.folds[0].n_val).record
    plugin.require_task(first.task, first.dataset)
    task = Task(first.task, tuple(first.classes))
    method = checked_fusion(plugin.build(task))
    data, folds = workspace.data_of(first, dataset), members[0].fold_numbers
    stacks = {fold: _line_up(members, fold, data, plugin.entry.name if method.fit else None) for fold in folds}

    records = [member.record for member in members]
    inputs = [(record.id, [fold.files for fold in record.folds]) for record in records]
    val_labels = [data.targets(data.folds[fold].val).tolist() for fold in folds]
    setting = (PIPELINE_VERSION, plugin.identity(), name)
    header = Header(
        id=digest(setting, inputs, val_labels)[:ID_LENGTH],
        kind="fusion",
        name=name or _name(plugin.spec(), members),
        method=digest(setting, sorted((record.method, record.fair_selection) for record in records))[:ID_LENGTH],
        seeds=sorted({seed for record in records for seed in record.seeds}),
        selection=_selection(members),
        command=command_line(
            ["fuse", *(member.id for member in members), *workspace.plugin_flags(data.plugin, plugin)],
            {"fusion": plugin.spec(), "name": name},
        ),
        fusion=plugin.spec(),
        members=[record.as_member() for record in records],
        transferred=any(record.transferred for record in records),
        same_scale=all(record.same_scale for record in records),
    )

    def produce(fold: int) -> tuple[Predictions, dict[str, Any]]:
        started = time.perf_counter()
        predictions, fitted = _fuse_fold(method, task, stacks[fold], data, fold)
        parts = [record.folds[folds.index(fold)] for record in records]
        counts = [part.parameters for part in parts if part.parameters is not None]
        weights = dict.fromkeys(name for part in parts if part.weights for name in part.weights.split(" + "))
        facts = {
            "seconds": time.perf_counter() - started + sum(part.seconds for part in parts),
            "machine": max(parts, key=lambda part: part.seconds).machine or describe_machine(),
            "parameters": sum(counts) if len(counts) == len(parts) else None,
            "n_val": len(predictions["val"].ids) if "val" in predictions else 0,
            "weights": " + ".join(weights) or None,
            "fitted": {key: array.tolist() for key, array in fitted.items()} or None,
        }
        advance(1)
        return predictions, facts

    with progress_bar("Fusing", len(folds)) as advance:
        return store_folds(header, data, folds, produce, workspace, force, partial(_carry, members))


def _require_alike(members: Sequence[Run]) -> None:
    if len({member.id for member in members}) < max(len(members), 2):
        raise InputError("A fusion needs two or more runs, each named once.")
    for other in members[1:]:
        a, b = members[0].record, other.record
        differences = [
            ("datasets", a.dataset, b.dataset),
            ("class lists", a.classes, b.classes),
            ("protocols", a.protocol, b.protocol),
            ("settings of --tune", a.sampling.tune, b.sampling.tune),
            ("settings of --limit", a.sampling.limit, b.sampling.limit),
            ("finished folds", members[0].fold_numbers, other.fold_numbers),
            ("data: the digests of their images", a.images, b.images),
            ("splits or labels: the digests of their scored samples", a.table, b.table),
        ]
        for what, one, another in differences:
            if one != another:
                raise InputError(
                    f"Cannot fuse {members[0]} with {other}. They have different {what} ({one} and {another})."
                )


def _line_up(members: Sequence[Run], fold: int, data: Data, fitted_by: str | None) -> dict[str, Array]:
    """Members' predictions stacked in the order of the fold's ids, for each split that all of them cover."""
    stored = [member.predictions(fold, member.fair_file) for member in members]
    stacks = {}
    for split, ids in (("val", data.folds[fold].val), ("test", data.folds[fold].test)):
        lacking = [
            m for m, own in zip(members, stored, strict=True) if split not in own or set(own[split].ids) != set(ids)
        ]
        if not lacking:
            stacks[split] = np.stack(
                [own[split].values[sorted(range(len(ids)), key=own[split].ids.__getitem__)] for own in stored]
            )
        elif split == data.scored:
            raise InputError(f"The predictions of {lacking[0]} do not cover the {split} split of fold {fold}.")
        elif fitted_by and split == "val":
            without = [m for m, own in zip(members, stored, strict=True) if "val" not in own]
            problem = f"{without[0]} has none" if without else f"{lacking[0]} has them for other samples than the rest"
            raise InputError(
                f"{fitted_by} is fitted on validation predictions, and {problem}. Train all members with the same "
                "--val-fraction (0.15, say) and --split-seed, or use a fusion that fits nothing."
            )
    return stacks


def _fuse_fold(
    fusion: Fusion, task: Task, stacks: dict[str, Array], data: Data, fold: int
) -> tuple[Predictions, Arrays]:
    splits = {"val": data.folds[fold].val, "test": data.folds[fold].test}

    def fit(rows: Array) -> Arrays:
        if fusion.fit is None:
            return {}
        seed_everything(fold)
        return checked_arrays(fusion.fit(stacks["val"][:, rows], data.targets(splits["val"])[rows]), "A fusion's fit")

    def apply(stack: Array, fitted: Arrays) -> Array:
        return checked_predictions(fusion.apply(stack.copy(), fitted), stack.shape[1], task)

    fitted = fit(np.ones(len(splits["val"]), dtype=bool))
    values = {split: apply(stack, fitted) for split, stack in stacks.items()}
    if data.sampling.tune and fusion.fit:
        # These predictions are the ones scored, so each comes from a fit that did not see its label.
        groups = kin_groups([data.samples[id] for id in splits["val"]], data.sampling.split_seed, "cross-fit")
        if len(groups) < 2:
            raise InputError(
                "Under --tune, a fitted fusion needs two or more validation subjects. Raise --val-fraction."
            )
        for part in deal(groups, min(CROSS_FITS, len(groups))):
            held = np.isin(splits["val"], part)
            values["val"][held] = apply(stacks["val"][:, held], fit(~held))
    return {split: Predicted(splits[split], array) for split, array in values.items()}, fitted


def _carry(members: Sequence[Run], fusion: Path) -> None:
    """Keep what `predict` needs of the members inside the fusion's folder. Files are linked where possible."""
    for member in members:
        folder, files = fusion / "members" / member.id, [member.path / RECORD]
        for fold in member.fold_numbers:
            names = (member.fair_file, WEIGHTS, SEEN)
            files += [member.file(fold, name) for name in names if (fold_folder(member.path, fold) / name).exists()]
        for file in files:
            with written_aside(folder / file.relative_to(member.path)) as aside:
                try:
                    os.link(file.resolve(), aside)
                except OSError:
                    shutil.copyfile(file, aside)
        if (member.path / "members").is_dir():
            _carry(member.members(), folder)


def _name(fusion: str, members: Sequence[Run]) -> str:
    """Settings that all members share are named once, and so is a member that differs only in its seed."""
    split = [re.fullmatch(r"(.*?)(?: \(([^()]*)\))?", member.record.name, re.DOTALL) for member in members]
    parts = [(match[1], match[2].split(", ") if match[2] else []) for match in split if match]
    shared = [note for note in parts[0][1] if all(note in notes for _, notes in parts)]

    def noted(name: str, notes: list[str]) -> str:
        return f"{name} ({', '.join(notes)})" if notes else name

    names = Counter(noted(name, [note for note in notes if note not in shared]) for name, notes in parts)
    listed = [name if count == 1 else f"{count} × {name}" for name, count in names.items()]
    more = [f"{len(listed) - NAMED_MEMBERS} more"] * (len(listed) > NAMED_MEMBERS)
    return noted(f"{fusion} of [{'; '.join(listed[:NAMED_MEMBERS] + more)}]", shared)


def _selection(members: Sequence[Run]) -> Selection:
    rules = {member.record.fair_selection for member in members}
    return "unknown" if "unknown" in rules else "best-val" if "best-val" in rules else "last"
