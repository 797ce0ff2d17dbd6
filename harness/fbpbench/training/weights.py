"""Reading a fold's stored weights, and the preprocessing that is stored with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from fbpbench.arrays import Arrays
from fbpbench.errors import InputError
from fbpbench.training.preprocessing import Preprocessing


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "np") as file:
            yield file
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(
            f"The weights {path} are damaged or are not fbpbench's. Repeat the run with --force."
        ) from None


def read_preprocessing(path: Path) -> Preprocessing:
    with _opened(path) as file:
        return Preprocessing.model_validate_json(file.metadata()["preprocessing"])


def read_weights(path: Path) -> Arrays:
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  (not a mapping)
