"""Putting predictions made by other code under the same metrics and statistics."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fbpbench.actions.assemble import store_folds
from fbpbench.actions.spec import command_line, parse
from fbpbench.actions.workspace import Workspace
from fbpbench.arrays import Array
from fbpbench.data.loading import Data
from fbpbench.data.locate import is_image
from fbpbench.data.sampling import Sampling
from fbpbench.data.spellings import SPLIT_SPELLINGS
from fbpbench.data.tables import Table, folded, read_table
from fbpbench.errors import InputError, examples
from fbpbench.files import digest, portable
from fbpbench.messages import say
from fbpbench.results.predictions import Predicted
from fbpbench.results.record import ID_LENGTH, Header
from fbpbench.results.store import Run

PREDICTIONS = ("prediction", "predictions", "pred", "predicted", "predictedscore", "predscore", "ypred", "output")


def score(
    file: str | Path,
    name: str | None = None,
    *,
    fold: int | None = None,
    column: str | None = None,
    sheet: str | None = None,
    classes: Sequence[str] = (),
    seed: int = 0,
    workspace: Workspace | None = None,
    **sampling: Any,
) -> Run:
    """Store and score a table of ids and predictions. `classes` names the codes 0, 1, … if the file has codes."""
    workspace, path = workspace or Workspace(), Path(file)
    table = read_table(path, sheet or "", names=[*PREDICTIONS, column or ""])
    data = workspace.data(parse(Sampling, sampling))
    folds = data.asked_folds(fold)
    if (id_column := table.image_column()) is None:
        id_column = 0
    ids = _known_ids(table.text(id_column, "id"), data)
    split_column, values = table.find(["split"]), _values(table, id_column, column, data.dataset.classes, classes)
    named = [data.scored] * len(ids) if split_column is None else table.text(split_column, "split")
    if strange := sorted({name for name in named if name.lower() not in SPLIT_SPELLINGS}):
        raise InputError(f"{path} has the splits {examples(strange)}. They must be train, val or test.")

    predictions: dict[int, dict[str, Predicted]] = {number: {} for number in folds}
    for split in ("val", "test"):
        wanted: dict[int, Sequence[str]] = {number: getattr(data.folds[number], split) for number in folds}
        rows = [row for row, name in enumerate(named) if SPLIT_SPELLINGS[name.lower()] == split]
        problem = _mismatch([ids[row] for row in rows], [id for part in wanted.values() for id in part])
        if problem and split == data.scored:
            raise InputError(
                f"{path} must hold each {split} sample of {data.name} {data.protocol} once, but {problem}."
            )
        if problem and rows:
            say(f"The {split} rows are left out, since {problem}.")
        if rows and not problem:
            row_of = {ids[row]: row for row in rows}
            for number, part in wanted.items():
                predictions[number][split] = Predicted(part, values[[row_of[id] for id in part]])

    name = name or path.stem
    method = digest("import", name, data.table_digest(folds))
    content = [{split: part.values.tolist() for split, part in splits.items()} for splits in predictions.values()]
    flags = data.sampling.model_dump() | {"split_seed": data.sampling.split_seed or None, "fold": fold, "name": name}
    flags |= {"column": column, "sheet": sheet, "classes": ",".join(classes) or None, "seed": seed or None}
    header = Header(
        id=digest(method, seed, content, data.identity)[:ID_LENGTH],
        kind="import",
        name=name,
        method=method[:ID_LENGTH],
        seeds=[seed],
        selection="unknown",
        command=command_line(["score", portable(path), *workspace.plugin_flags(data.plugin)], flags),
    )
    return store_folds(header, data, folds, lambda number: (predictions[number], {"seconds": 0}), workspace)


def _mismatch(given: list[str], wanted: list[str]) -> str:
    faults = {
        "missing": sorted(set(wanted) - set(given)),
        "extra": sorted(set(given) - set(wanted)),
        "repeated": [id for id, count in Counter(given).items() if count > 1],
    }
    return "; ".join(f"{len(ids)} id(s) are {fault} ({examples(ids)})" for fault, ids in faults.items() if ids)


def _known_ids(typed: list[str], data: Data) -> list[str]:
    """Letter case, backslashes, leading folders and the image's suffix do not matter where one sample fits."""

    def tails(id: str) -> list[str]:
        stem = id.rpartition(".")[0] if is_image(id) else id
        parts = folded(stem).replace("\\", "/").split("/")
        return ["/".join(parts[start:]) for start in range(len(parts))]

    if all(id in data.samples for id in typed):
        return typed
    fitting: dict[str, list[str]] = {}
    for id in data.samples:
        for tail in tails(id):
            fitting.setdefault(tail, []).append(id)
    matches = (next((fitting[tail] for tail in tails(id) if tail in fitting), []) for id in typed)
    return [
        match[0] if len(match) == 1 and id not in data.samples else id for id, match in zip(typed, matches, strict=True)
    ]


def _values(table: Table, id_column: int, named: str | None, classes: Sequence[str], codes: Sequence[str]) -> Array:
    per_class = [table.find([name], skip=[id_column]) for name in classes]
    column = table.named(named) if named else table.find(PREDICTIONS)
    has_probabilities = bool(classes) and None not in per_class
    if column is None and not has_probabilities:
        free = set(range(len(table.columns))) - {id_column, table.find(["split"]), table.find(["fold"])}
        if len(free) != 1:
            raise InputError(
                f"Cannot tell which column of {table.path} holds the predictions. {table.describe()} "
                "Name it `prediction`, or give its name or number with --column."
            )
        column = free.pop()
    if not classes:
        assert column is not None
        return np.array(table.numbers(column, "prediction"))
    chosen = None if column is None else np.eye(len(classes))[_class_positions(table, column, classes, codes)]
    if not has_probabilities:
        assert chosen is not None
        return chosen
    values = np.array([table.numbers(at, "probability") for at in per_class if at is not None]).T
    bad = (values < 0).any(axis=1) | (values.sum(axis=1) == 0)
    if chosen is not None:
        bad |= (values * chosen).sum(axis=1) < values.max(axis=1)
        values = values * (1 + 1e-6 * chosen)  # Rounded probabilities can tie; the named class wins.
    if bad.any():
        raise InputError(
            f"{table.path}, line {table.lines[bad.argmax()]}: probabilities must be 0 or more, "
            "and highest for the class predicted."
        )
    return np.asarray(values / values.sum(axis=1, keepdims=True))


def _class_positions(table: Table, column: int, classes: Sequence[str], codes: Sequence[str]) -> list[int]:
    position = {folded(name): at for at, name in enumerate(classes)}
    by_code = {str(code): folded(name) for code, name in enumerate(codes)}
    names = [by_code.get(cell, folded(cell)) for cell in table.text(column, "prediction")]
    for line, name in zip(table.lines, names, strict=True):
        if name not in position:
            raise InputError(
                f"{table.path}, line {line}: {name!r} is not one of the classes {', '.join(classes)}. "
                "If the file has codes, name them in order with --classes."
            )
    return [position[name] for name in names]
