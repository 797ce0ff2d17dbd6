"""Deciding what each column of a user's table is: by option, by its usual name, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from fbpbench import SPLIT_SPELLINGS, InputError, Table, examples

MEANS = ("meanscore", "meanrating", "mean", "average", "avg", "averagescore", "averagerating", "avgscore", "avgrating")
SCORES = (*MEANS, "score", "scores", "rating", "ratings", "mos", "beauty", "beautyscore", "attractiveness")
CLASSES = ("class", "classname", "emotion", "expression", "category")
EITHER = ("label", "labels", "target", "y", "value")
SUBJECTS = ("subject", "subjectid", "subj", "person", "personid", "identity", "actor", "actorid")
SPLIT_NAMES = ("split", "set", "subset", "partition", "usage", "fold")
SUBGROUPS = ("subgroup", "group", "gender", "sex", "race", "ethnicity", "agegroup")
SPREADS = ("std", "sd", "stdev", "stddev", "sigma", "spread")
RATER_NAMES = ("rater", "raterid", "annotator", "judge")
PARTICIPANTS = ("participant", "participantid")  # Those rating, where an image has several rows; else those shown.
USUAL = (*SCORES, *CLASSES, *EITHER)


@dataclass(frozen=True)
class Columns:
    image: int
    targets: list[int]
    """One column, or one per rater."""
    classes: bool
    subject: int | None
    split: int | None
    spread: int | None
    subgroups: list[int]
    unused: list[int]


def choose_columns(
    table: Table, image: str, score: str, label: str, raters: str, subject: str, split: str, subgroup: str, task: str
) -> Columns:
    def optional(option: str, names: Sequence[str]) -> int | None:
        return None if option == "none" else table.named(option) if option else table.find(names)

    images = table.named(image) if image else table.image_column()
    if images is None:
        raise InputError(
            f"Cannot tell which column of {table.path} names the images. {table.describe()} Add image=NAME."
        )
    splits = optional(split, SPLIT_NAMES)
    if splits is None and not split:
        named = (
            at for at, cells in enumerate(table.columns) if {cell.lower() for cell in cells} <= SPLIT_SPELLINGS.keys()
        )
        splits = next(named, None)
    subjects, spread = optional(subject, SUBJECTS), table.find(SPREADS)
    if subjects is None and not subject and len(set(table.columns[images])) == len(table.lines):
        subjects = table.find(PARTICIPANTS)
    groups = [optional(name, ()) for name in subgroup.split("+")] if subgroup else _all(table, SUBGROUPS)
    taken = {images, splits, subjects, spread, table.find((*RATER_NAMES, *PARTICIPANTS)), *groups}
    free = [column for column in range(len(table.columns)) if column not in taken]

    if sum(map(bool, (score, label, raters))) > 1:
        raise InputError("Give only one of the options score, label and raters.")
    if raters:
        titles = table.header or [str(column + 1) for column in range(len(table.columns))]
        targets, classes = [at for at in free if fnmatchcase(titles[at].lower(), raters.lower())], False
        if not targets:
            raise InputError(f"No column of {table.path} matches raters={raters}. {table.describe()}")
        usual = _all(table, USUAL)
        if summaries := [titles[at] for at in targets if at in usual]:
            raise InputError(
                f"raters={raters} also matches {examples(summaries)}, which is no rater. Narrow the pattern."
            )
    elif score or label:
        targets, classes = [table.named(score or label)], task == "classification" if task != "auto" else bool(label)
    else:
        targets = [_target(table, free, task)]
        classes = _holds_classes(table, targets[0]) if task == "auto" else task == "classification"
    subgroups = [column for column in groups if column is not None and column not in targets]
    return Columns(
        images, targets, classes, subjects, splits, spread, subgroups, [at for at in free if at not in targets]
    )


def _all(table: Table, names: Sequence[str]) -> list[int | None]:
    return [column for name in names if (column := table.find([name])) is not None]


def _target(table: Table, free: list[int], task: str) -> int:
    names = {"auto": USUAL, "regression": (*SCORES, *EITHER), "classification": (*CLASSES, *EITHER)}[task]
    usual = _all(table, names)
    candidates = [column for column in free if column in usual] or free
    if len(candidates) != 1:
        raise InputError(
            f"Cannot tell which column of {table.path} holds the scores or classes. {table.describe()} "
            "Add score=NAME, label=NAME or raters=PATTERN; a column's number, from 1, serves as its name."
        )
    return candidates[0]


def _holds_classes(table: Table, column: int) -> bool:
    if column in _all(table, (*SCORES, *CLASSES)):
        return column in _all(table, CLASSES)
    cells = table.columns[column]
    if 2 * sum(cell.lstrip("'+-−.,")[:1].isdecimal() for cell in cells) < len(cells):
        return True
    if all(value.is_integer() for value in table.numbers(column, "score")):
        raise InputError(
            f"Column {column + 1} of {table.path} holds whole numbers, which could be scores or classes. "
            "Add task=regression or task=classification."
        )
    return False
