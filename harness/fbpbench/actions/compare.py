"""Is one method better than another by more than chance?"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fbpbench.actions.workspace import Workspace
from fbpbench.errors import InputError
from fbpbench.reports.board import Row, build_tables
from fbpbench.results.record import Record
from fbpbench.results.store import Run, open_if_sound, run_folders
from fbpbench.scoring.uncertainty import ENOUGH_SEEDS, difference


@dataclass(frozen=True)
class Side:
    name: str
    ids: list[str]
    value: float


@dataclass(frozen=True)
class Comparison:
    metric: str
    a: Side
    b: Side
    difference: float
    """a minus b."""
    interval: tuple[float, float]
    p_value: float
    only_these_runs: bool
    """True with fewer than three seeds on a side."""
    differs: dict[str, tuple[Any, Any]]


def compare(
    a: str | Path | Run, b: str | Path | Run, *, all_seeds: bool = True, workspace: Workspace | None = None
) -> Comparison:
    """A paired bootstrap test. Other seeds stored beside each run count too. `best-test` runs give their last epoch."""
    workspace = workspace or Workspace()
    one, other = workspace.find(a), workspace.find(b)
    if (one.record.dataset, one.record.table) != (other.record.dataset, other.record.table):
        raise InputError(
            f"{one} and {other} were scored on different samples or labels, so they cannot be paired. "
            "They need the same dataset, protocol, folds, --limit, --tune and --split-seed."
        )
    stores = {one.path.parent, other.path.parent} if all_seeds and one.record.method != other.record.method else set()
    stored = {store: list(filter(None, map(open_if_sound, run_folders(store)))) for store in stores}
    rows = [_row(run, stored.get(run.path.parent, [])) for run in (one, other)]
    first, second = (row.estimate for row in rows)
    if first is None or second is None:
        raise InputError(
            f"The {one.record.main_metric} of {other if first else one} is undefined, or is on too many resamples."
        )
    gap = difference(first, second)
    sides = [
        Side(row.first.name, [record.id for record in row.records], own.value)
        for row, own in zip(rows, (first, second), strict=True)
    ]
    left, right = _settings(one.record), _settings(other.record)
    if min(first.seeds, second.seeds) > 1:
        left["seeds"], right["seeds"] = (
            sorted(seed for record in row.records for seed in record.seeds) for row in rows
        )
    differs = {key: (left.get(key), right.get(key)) for key in left | right if left.get(key) != right.get(key)}
    if one.record.method != other.record.method and differs.keys() <= {"seeds", "selection"}:
        differs["plugin source, data or pipeline version"] = (one.record.method, other.record.method)
    few = min(first.seeds, second.seeds) < ENOUGH_SEEDS
    return Comparison(
        one.record.main_metric, sides[0], sides[1], gap.value, (gap.low, gap.high), gap.p_value, few, differs
    )


def _row(run: Run, neighbours: list[Run]) -> Row:
    record = run.record
    kin = [
        n.record
        for n in neighbours
        if (n.record.method, n.record.table) == (record.method, record.table) and n.id != run.id
    ]
    tables = [table for table in build_tables([record, *kin]) if table.selection == record.fair_selection]
    rows = (
        row
        for table in tables
        for row in table.rows
        if any(own.id == run.id or (own.kind == "run" and own.seeds == record.seeds) for own in row.records)
    )
    return next(rows)


def _settings(record: Record) -> dict[str, Any]:
    settings: dict[str, Any] = {"kind": record.kind, "seeds": record.seeds, "selection": record.fair_selection}
    settings |= record.sampling.model_dump() | {
        "fusion": record.fusion,
        "members": [m.name for m in record.members] or None,
    }
    if training := record.training:
        settings |= training.model_dump(exclude={"options", "settings"}) | (training.settings or {})
    return settings
