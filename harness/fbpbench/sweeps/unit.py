"""The unit of work: one fold of one run."""

import traceback
from dataclasses import dataclass
from typing import Any

from fbpbench.actions.run import run
from fbpbench.actions.workspace import Workspace
from fbpbench.errors import InputError, explained_memory_errors
from fbpbench.messages import say


@dataclass(frozen=True)
class Unit:
    id: str
    name: str
    fold: int
    options: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.name}, fold {self.fold}"


@dataclass(frozen=True)
class Failure:
    what: str
    error: str
    log: str | None = None


def perform(unit: Unit, workspace: Workspace, device: str | None = None) -> str | None:
    """Train the fold. Return the error in a line, if there is one; the log gets all of it."""
    try:
        placed = {"device": device} if device and unit.options.get("device") in ("auto", "cuda") else {}
        options: dict[str, Any] = {**unit.options, **placed, "fold": unit.fold}
        with explained_memory_errors():
            result = run(**options, workspace=workspace)
    except (InputError, OSError) as error:
        say(f"Error: {error}")
        return str(error)
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}"
    return None if result.id == unit.id else "The plugin or the data changed while the sweep ran. Start it again."
