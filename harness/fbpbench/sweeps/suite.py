"""A suite is data: grids of runs, and the fusions over them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fbpbench.actions.spec import NETWORK_ONLY, RunSpec
from fbpbench.actions.workspace import Workspace
from fbpbench.contracts.entries import DatasetEntry, LossEntry, ModelEntry
from fbpbench.errors import InputError, unknown
from fbpbench.plugins.options import join_spec, spell, split_spec
from fbpbench.plugins.registry import KINDS
from fbpbench.recipes import read_toml
from fbpbench.validation import Checked, blamed_on

SUITES = Path(__file__).with_name("suites")
MAX_RUNS = 100_000
ROLES = ("model", "loss", "dataset")

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Fusions(Checked):
    fusion: Names
    of: Names = Field(default_factory=list)
    """Tags of runs. By default, all runs."""
    by: Names = Field(default_factory=list)
    """One fusion for each value of these options, as there is for each dataset, protocol and seed."""
    across_seeds: bool = False
    name: str | None = None


class Slurm(Checked):
    partition: str | None = None
    time: Annotated[int, Field(ge=1)] = 240
    """Minutes."""
    gpus: Annotated[int, Field(ge=0)] = 1
    cpus: Annotated[int, Field(ge=1)] = 4
    memory: str | None = None
    account: str | None = None
    parallel: Annotated[int, Field(ge=1)] = 64
    requeues: Annotated[int, Field(ge=0)] = 20
    setup: list[str] = Field(default_factory=list)
    extra: dict[str, str | int] = Field(default_factory=dict)


class Suite(Checked):
    description: str = ""
    defaults: dict[str, Any] = Field(default_factory=dict)
    runs: Annotated[list[dict[str, Any]], Field(min_length=1)]
    fusions: list[Fusions] = Field(default_factory=list)
    slurm: Slurm = Slurm()


@dataclass(frozen=True)
class Point:
    """One run of a grid."""

    spec: RunSpec
    tags: list[str]
    values: dict[str, Any]
    """By the suite's own keys, for `by`."""


def load_suite(name: str) -> Suite:
    with blamed_on(f"The suite {name}", Suite):
        return Suite.model_validate(read_toml("suite", name, SUITES))


def expand(suite: Suite, overrides: Mapping[str, Any], workspace: Workspace, folder: Path) -> list[Point]:
    """Every list is an axis. `overrides` replace the suite's values; `folder` is where its own files lie."""
    overrides = _keys({key: value for key, value in overrides.items() if value is not None})
    unused = {key for key in overrides if "." in key}
    points: list[Point] = []
    for block in suite.runs:
        grid = _keys(suite.defaults) | _keys(block) | overrides
        tags = _axis(grid.pop("tag", []))
        axes = {key: _axis(value) for key, value in grid.items()}
        if empty := [key for key, axis in axes.items() if not axis]:
            raise InputError(f"The suite's list for {empty[0]} is empty, so its grid has no runs.")
        if len(points) + math.prod(map(len, axes.values())) > MAX_RUNS:
            raise InputError(f"The suite has more than {MAX_RUNS:,} runs, the limit.")
        for chosen in product(*axes.values()):
            values = dict(zip(axes, chosen, strict=True))
            options = _with_plugin_options(values, overrides, unused, workspace)
            if (beside := folder / str(options.get("recipe"))).is_file():
                options["recipe"] = str(beside)
            with blamed_on("The suite", RunSpec):
                points.append(Point(RunSpec.model_validate(_fitted(options, overrides, workspace)), tags, values))
    if unused:
        raise InputError(f"No run of the suite has the option {min(unused)}.")
    _check_fusions(suite, points)
    return points


def _check_fusions(suite: Suite, points: list[Point]) -> None:
    tags, keys = {tag for point in points for tag in point.tags}, {key for point in points for key in point.values}
    for fusions in suite.fusions:
        if strange := set(fusions.of) - tags:
            raise unknown("tag in the suite named", min(strange), tags)
        if strange := {key.replace("-", "_") for key in fusions.by} - keys:
            raise unknown("option in the suite's runs named", min(strange), keys)


def _axis(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _keys(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("-", "_"): value for key, value in options.items()}


def _with_plugin_options(
    values: dict[str, Any], overrides: Mapping[str, Any], unused: set[str], workspace: Workspace
) -> dict[str, Any]:
    """`loss.alpha` goes on the loss's name. From the command line, only where the plugin has that option."""
    options = {key: value for key, value in values.items() if "." not in key}
    for key in values.keys() - options.keys():
        role, _, option = key.partition(".")
        if role not in ROLES or (role not in options and key not in overrides):
            raise InputError(f"The key {key} needs a {role} beside it, and only {', '.join(ROLES)} have options.")
        name, given = split_spec(str(options.get(role, "")))
        entries = (entry for entry, _ in workspace.registry.entries(KINDS[role]) if entry.name == name)
        if key not in overrides or any(option in entry.options for entry in entries):
            options[role] = join_spec(name, given | {option: spell(values[key])})
            unused.discard(key)
    return options


def _fitted(options: dict[str, Any], overrides: Mapping[str, Any], workspace: Workspace) -> dict[str, Any]:
    """Drop what cannot apply to this run, so that one option can go to a whole suite."""
    registry = workspace.registry
    if "force" in options:
        raise InputError("A suite cannot force its runs: it could then never be resumed.")
    if "loss" in options:
        registry.resolve(LossEntry, str(options["loss"]))
    if "model" in options and registry.resolve(ModelEntry, str(options["model"])).entry.estimator:
        options = {key: value for key, value in options.items() if key not in (*NETWORK_ONLY, "select")}
    if options.get("tune") and options.get("select") == "best-test":
        del options["select"]
    if "dataset" in overrides and "protocol" not in overrides:
        protocols = registry.resolve(DatasetEntry, str(options["dataset"])).entry.protocols
        options = {key: value for key, value in options.items() if key != "protocol" or value in protocols}
    return options
