"""What is installed, and what has been run. Listing plugins imports none of their factories."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fbpbench.contracts.entries import DatasetEntry
from fbpbench.errors import InputError
from fbpbench.plugins.options import declared
from fbpbench.plugins.registry import KINDS, PLURALS, Registry

if TYPE_CHECKING:
    from fbpbench.actions.workspace import Workspace

PACKAGE = Path(__file__).parents[1]


def list_plugins(
    files: list[Path] | None = None, *, workspace: "Workspace | None" = None
) -> dict[str, list[dict[str, Any]]]:
    """Datasets, models, losses, fusions, recipes and suites, and the `problems` of plugins that are broken."""
    registry = Registry([*(workspace.plugins if workspace else ()), *(files or ())])
    listing: dict[str, list[dict[str, Any]]] = {}
    for word, kind in KINDS.items():
        listing[PLURALS[word]] = [
            {
                "name": entry.name,
                "description": entry.description,
                "tasks": list(entry.tasks),
                "options": {
                    key: {
                        "default": None if option.required else option.default,
                        "help": option.help,
                        "choices": list(option.choices),
                    }
                    for key, option in declared(entry).items()
                },
                "citation": entry.citation,
                "provider": provider.name,
            }
            | ({"protocols": list(entry.protocols)} if isinstance(entry, DatasetEntry) else {})
            for entry, provider in registry.entries(kind)
        ]
    for name, folder in (("recipes", PACKAGE / "recipes"), ("suites", PACKAGE / "sweeps" / "suites")):
        texts = {file.stem: file.read_text("utf-8") for file in sorted(folder.glob("*.toml"))}
        listing[name] = [
            {"name": stem, "description": tomllib.loads(text)["description"]} for stem, text in texts.items()
        ]
    return listing | {
        "problems": [{"provider": failure.provider, "error": failure.error} for failure in registry.problems()]
    }


def list_runs(workspace: "Workspace | None" = None) -> list[dict[str, Any]]:
    """The store's results, the newest last. One that cannot be opened has an `error`."""
    from fbpbench.actions.workspace import Workspace
    from fbpbench.results.store import RECORD, open_run, run_folders

    rows: list[dict[str, Any]] = []
    for folder in sorted(
        run_folders((workspace or Workspace()).out), key=lambda folder: (folder / RECORD).stat().st_mtime
    ):
        try:
            run = open_run(folder)
        except InputError as error:
            rows.append({"id": folder.name, "error": str(error)})
            continue
        fields = {"id", "name", "dataset", "protocol", "selection", "official", "seeds", "seconds"}
        facts = {"path": str(folder), "tune": run.record.sampling.tune, "metrics": run.metrics}
        rows.append(run.record.model_dump(include=fields) | facts)
    return rows
