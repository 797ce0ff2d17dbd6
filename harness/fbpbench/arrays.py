"""Named NumPy arrays: what estimators and fusions fit, and what caches hold. Never pickled."""

import hashlib
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]


def save_arrays(path: Path, arrays: Arrays, metadata: dict[str, str] | None = None) -> None:
    # safetensors writes an array's memory as it lies, so a transposed view must be copied first.
    path.write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}, metadata))


def fingerprint(array: Array | None) -> str | None:
    return None if array is None else hashlib.sha256(np.asarray(array, dtype="<f4").tobytes()).hexdigest()
