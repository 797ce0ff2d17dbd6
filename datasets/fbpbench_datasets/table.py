"""A user's own images, listed in a table with scores, raw ratings or classes."""

import functools
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fbpbench import (
    SPLIT_SPELLINGS,
    Array,
    Dataset,
    InputError,
    Request,
    Sample,
    Table,
    examples,
    folded,
    is_image,
    read_table,
)
from fbpbench_datasets.own_data import class_order, own_dataset
from fbpbench_datasets.table_columns import USUAL, Columns, choose_columns

NO_VALUE = ("", "na", "n/a", "nan", "-", "#n/a", "null")
MAX_LEVELS = 101


def load(request: Request, file: str, images: str, sheet: str, scale: str, **named: str) -> Dataset:
    path = next((path for path in (Path(file), request.root / file) if path.is_file()), Path(file))
    table = read_table(path, sheet, names=[*USUAL, named["image"], named["score"], named["label"]])
    columns = choose_columns(table, **named)
    base = next(
        (folder for folder in (Path(images), path.parent / images) if images and folder.is_dir()), path.parent / images
    )
    paths = _locate(table.text(columns.image, "image"), base)
    home = Path(os.path.commonpath([base.absolute(), *{path.parent for path in paths}]))
    rows: dict[Path, list[int]] = {}
    for row, image in enumerate(paths):
        rows.setdefault(image, []).append(row)

    def per_image(column: int, what: str, required: bool = True) -> list[str]:
        """A column that must agree on all the rows of one image. Letter case does not matter."""
        cells = list(map(folded, table.text(column, what) if required else table.columns[column]))
        for image, own in rows.items():
            if other := next((row for row in own if cells[row] != cells[own[0]]), None):
                raise InputError(
                    f"{path}, line {table.lines[other]}: {image.name} has the {what} {cells[other]!r}, but "
                    f"{cells[own[0]]!r} on line {table.lines[own[0]]}. Correct it, or set another column by option."
                )
        return [re.sub(r"^(\d+)[.,]0+$", r"\1", cells[own[0]]) for own in rows.values()]

    subjects = per_image(columns.subject, "subject") if columns.subject is not None else None
    titles = table.header or [f"column {column + 1}" for column in range(len(table.columns))]
    groups = {titles[column].lower(): per_image(column, "subgroup", required=False) for column in columns.subgroups}
    samples = [
        Sample(
            image.relative_to(home).as_posix(),
            image,
            0,
            subject=subjects[at] if subjects else None,
            attributes={name: values[at] for name, values in groups.items() if values[at]},
        )
        for at, image in enumerate(rows)
    ]
    classes: list[str] = []
    levels: list[int] = []
    score_range = _scale(scale)
    if columns.classes:
        labels = per_image(columns.targets[0], "class")
        if unlabelled := [sample.id for sample, label in zip(samples, labels, strict=True) if label in NO_VALUE]:
            raise InputError(f"{path} gives no class for {examples(unlabelled)}. Label or remove those rows.")
        classes = class_order(set(labels))
        position = {name: at for at, name in enumerate(classes)}
        samples = [replace(sample, target=position[label]) for sample, label in zip(samples, labels, strict=True)]
    else:
        samples, levels = _scored(samples, list(rows.values()), table, columns, score_range)
    given = {}
    if columns.split is not None:
        numbered = titles[columns.split].lower() == "fold"
        names = [_split(name, numbered, path) for name in per_image(columns.split, "split")]
        given = {sample.id: name for sample, name in zip(samples, names, strict=True)}
    dataset = own_dataset(samples, given, request)
    unused = [titles[column] for column in columns.unused if titles[column]]
    notes = [f"Not used: {examples(unused, 8)}. If one of them says who is who, add subject=NAME."] * bool(unused)
    return replace(dataset, classes=classes, levels=levels, score_range=score_range, notes=[*dataset.notes, *notes])


def _scored(
    samples: list[Sample], rows: list[list[int]], table: Table, columns: Columns, scale: tuple[float, float] | None
) -> tuple[list[Sample], list[int]]:
    """Several values for one image, across rows or columns, are its raw ratings."""
    several = len(columns.targets) > 1 or len(rows) < len(table.lines)
    cells = np.array([table.numbers(column, "score", NO_VALUE if several else ()) for column in columns.targets]).T
    ratings: list[Array] = [np.sort(own[~np.isnan(own)]) for own in (cells[at].ravel() for at in rows)]
    for sample, own, at in zip(samples, ratings, rows, strict=True):
        if not len(own) or (scale and not scale[0] <= own[0] <= own[-1] <= scale[1]):
            problem = "a score outside the scale" if len(own) else "no score"
            raise InputError(f"{table.path}, line {table.lines[at[0]]}: {sample.id} has {problem}.")
    every = np.concatenate(ratings)
    levels = []
    if several and (every == every.round()).all() and np.ptp(every) < MAX_LEVELS:
        levels = list(range(int(every.min()), int(every.max()) + 1))
    stated = None if columns.spread is None else np.array(table.numbers(columns.spread, "spread", NO_VALUE))
    scored = []
    for sample, own, at in zip(samples, ratings, rows, strict=True):
        spread = own.std() if len(own) > 1 else np.nan if stated is None else stated[at[0]]
        histogram = np.bincount(own.astype(int) - levels[0], minlength=len(levels)) if levels else None
        known = None if np.isnan(spread) else float(spread)
        scored.append(replace(sample, target=float(own.mean()), spread=known, histogram=histogram))
    return scored, levels


def _locate(names: list[str], base: Path) -> list[Path]:
    """As Windows and macOS would: backslashes, letter case and a left-out suffix do not matter."""

    @functools.cache
    def listing(folder: Path) -> tuple[set[str], dict[str, list[str]]]:
        names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
        alike: dict[str, list[str]] = {}
        for name in names:
            for spelling in {name, name.rpartition(".")[0] if is_image(name) else name}:
                alike.setdefault(folded(spelling), []).append(name)
        return names, alike

    @functools.cache
    def find(typed: str) -> Path:
        head, slash, name = typed.rpartition("/")
        folder = find(head) if head else Path("/") if slash else base.absolute()
        if name in ("", ".", "..") or name.endswith(":"):
            return Path(os.path.normpath(folder / f"{name}/"))
        names, alike = listing(folder)
        matches = [name] if name in names else alike.get(folded(name), [name])
        if len(matches) > 1:
            raise InputError(f"{typed!r} could be {' or '.join(sorted(matches))} in {folder}. Spell it out in full.")
        return folder / matches[0]

    return [find(name.replace("\\", "/")) for name in names]


def _split(name: str, numbered: bool, path: Path) -> str:
    if name in SPLIT_SPELLINGS or (numbered and name.isdecimal()):
        return SPLIT_SPELLINGS.get(name, name)
    raise InputError(f"{path}: the split {name!r} is not train, val or test. Correct it, or add split=none.")


def _scale(text: str) -> tuple[float, float] | None:
    if not text:
        return None
    match = re.fullmatch(r"(-?\d+(?:\.\d+)?)(?:\.\.|-)(-?\d+(?:\.\d+)?)", text)
    if not match or float(match[1]) >= float(match[2]):
        raise InputError(f"table:scale takes the lowest and the highest score, as in 1..10, not {text!r}.")
    return float(match[1]), float(match[2])
