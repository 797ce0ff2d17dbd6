"""Reading a fold's stored weights with their preprocessing."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from fbpbench.arrays import Arrays
from fbpbench.errors import InputError
from fbpbench.training.preprocessing import Preprocessing


def read_weights(path: Path) -> tuple[Arrays, Preprocessing]:
    try:
        with safe_open(path, "np") as file:
            preprocessing = Preprocessing.model_validate_json(file.metadata()["preprocessing"])
            return {name: file.get_tensor(name) for name in file.keys()}, preprocessing  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(
            f"The weights {path} are damaged or are not fbpbench's. Repeat the run with --force."
        ) from None
