"""Made-up inputs for the checks, and the result of one."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fbpbench.arrays import Array
from fbpbench.contracts.dataset import Sample
from fbpbench.contracts.task import Task, TaskKind
from fbpbench.errors import InputError
from fbpbench.training.preprocessing import Preprocessing

SIZE = 112
LEVELS = (1.0, 2.0, 3.0, 4.0, 5.0)
CLASSES = ("anger", "happiness", "neutral")
GROUPS = ("AF", "AM", "CF", "CM")


@dataclass(frozen=True)
class Finding:
    check: str
    problem: str | None = None
    """What to change. None if the check passed."""


def attempt(name: str, check: Callable[[], object]) -> Finding:
    try:
        check()
    except InputError as error:
        return Finding(name, str(error))
    except Exception:
        return Finding(
            name, f"It raised an error. Correct the line of yours in this traceback:\n{traceback.format_exc().rstrip()}"
        )
    return Finding(name)


def expect(condition: object, cure: str) -> None:
    if not condition:
        raise InputError(cure)


def alike(one: Array, other: Array) -> bool:
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-3, atol=1e-4)


def made_up_preprocessing(kind: TaskKind) -> Preprocessing:
    """No pretrained weights are fetched for a check."""
    classes = CLASSES if kind == "classification" else ()
    levels = () if classes else LEVELS
    task = Task(kind, classes, (8,) * len(classes), 3.0, levels, {"subgroup": GROUPS}, SIZE, pretrained=False)
    return Preprocessing(
        task=task, crop="raw", cropped=False, score_range=(1, 5), typical_landmarks=None, flip_average=False
    )


def made_up_samples(task: Task, count: int, size: int) -> list[Sample]:
    random = np.random.RandomState(0)
    return [
        Sample(
            str(number),
            random.randint(0, 256, (size, size, 3), np.uint8),
            number % len(task.classes) if task.classes else random.uniform(1, 5),
            landmarks=random.uniform(0, size, (86, 2)),
            histogram=random.multinomial(6, [0.2] * len(LEVELS)),
            attributes={"subgroup": GROUPS[number % len(GROUPS)]},
        )
        for number in range(count)
    ]
