"""Writing the leaderboard from records, or checking it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from fbpbench.actions.publish import RESULTS
from fbpbench.actions.verify import faults
from fbpbench.actions.workspace import OtherData, Workspace
from fbpbench.cache import lock_for
from fbpbench.data.loading import Data
from fbpbench.errors import InputError
from fbpbench.files import clear_leftovers, write_text
from fbpbench.reports.board import Table, build_tables
from fbpbench.reports.pages import MARK, render_pages
from fbpbench.results.record import Submission
from fbpbench.results.store import SUBMISSION, Run, contained, open_run, run_folders

PAGES = Path("leaderboards")


@dataclass(frozen=True)
class Board:
    tables: list[Table]
    problems: list[str] = field(default_factory=list)
    """What a check found wrong."""
    unchecked: list[str] = field(default_factory=list)
    """What a check could not recompute, and why."""


def leaderboard(
    results: str | Path = RESULTS,
    to: str | Path | None = PAGES,
    *,
    check: bool = False,
    workspace: Workspace | None = None,
) -> Board:
    """Rank the records under `results` and write the pages to `to`. With `check`, write nothing and verify."""
    folders = run_folders(Path(results))
    if not folders:
        raise InputError(
            f"No records in {results}. Add some with `fbpbench publish RUN`, or rank a run store with --results."
        )
    runs, problems = [], []
    for folder in folders:
        try:
            runs.append(open_run(folder))
        except InputError as error:
            if not check:
                raise
            problems.append(str(error))
    runs = [run for run in runs if not run.record.sampling.tune]
    board = Board(build_tables(run.record for run in runs), problems)
    if to is not None:
        files = render_pages(board.tables, {run.id: _submission(run) for run in runs})
        if check:
            problems += _stale(Path(to), files)
        else:
            with lock_for(Path(to)):
                _write(Path(to), files)
    if check:
        _verify(runs, workspace or Workspace(), board)
    return board


def _submission(run: Run) -> Submission:
    try:
        return Submission.model_validate_json(contained(run.path, run.path / SUBMISSION).read_bytes())
    except FileNotFoundError:
        return Submission()
    except ValidationError:
        raise InputError(f"{run.path / SUBMISSION} is damaged. Publish the run again with --author.") from None


def _generated(folder: Path) -> dict[str, str]:
    texts = {
        file.name: file.read_text("utf-8", "replace") for suffix in ("md", "svg") for file in folder.glob(f"*.{suffix}")
    }
    return {
        name: text
        for name, text in texts.items()
        if text.startswith(f"<!-- {MARK}") or f"<dc:description>{MARK}" in text
    }


def _write(folder: Path, files: dict[str, str]) -> None:
    for pattern in ("*.md", "*.svg"):
        clear_leftovers(folder / pattern)
    generated = _generated(folder)
    for name in files:
        if (folder / name).exists() and name not in generated:
            raise InputError(
                f"{folder / name} was not written by fbpbench, so it is left alone. Move it, or choose another --to."
            )
    for name, text in files.items():
        if not _same(generated.get(name), text):
            write_text(folder / name, text)
    for name in generated.keys() - files.keys():
        (folder / name).unlink()


def _stale(folder: Path, files: dict[str, str]) -> list[str]:
    generated = _generated(folder)
    stale = [name for name in sorted(files | generated) if not _same(generated.get(name), files.get(name))]
    return [f"{folder / name} is stale. Run `fbpbench leaderboard`." for name in stale]


def _same(stored: str | None, fresh: str | None) -> bool:
    """Pictures drawn by different versions of matplotlib count as the same if they plot the same."""
    if stored is None or fresh is None or not fresh.startswith("<?xml"):
        return stored == fresh
    versions, plotted = (
        [re.findall(pattern, text) for text in (stored, fresh)] for pattern in (r"Matplotlib v[^,]+", r"Plotted: \w+")
    )
    return stored == fresh if versions[0] == versions[1] else plotted[0] == plotted[1]


def _verify(runs: list[Run], workspace: Workspace, board: Board) -> None:
    copies: dict[object, Data | InputError] = {}
    skipped: Counter[str] = Counter()
    for run in runs:
        record = run.record
        if (key := (record.sampling, record.table, record.images, tuple(run.fold_numbers))) not in copies:
            try:
                copies[key] = workspace.data_of(record, anywhere=record.private)
            except InputError as error:
                copies[key] = error
        data = copies[key]
        if isinstance(data, OtherData) and data.same_images:
            board.problems.append(
                f"{run.path}: it was scored on other samples or labels than this copy of the same images has."
            )
        elif isinstance(data, InputError):
            why = "this copy differs from theirs" if isinstance(data, OtherData) else "the data is not here"
            skipped[f"{record.sampling.dataset}, since {why}"] += 1
        elif record.score.metrics.get("epsilon") is not None and any(s.spread is None for s in data.dataset.samples):
            skipped[f"{record.sampling.dataset} in epsilon, since this copy lacks the ratings"] += 1
        try:
            board.problems.extend(
                f"{run.path}: {fault}." for fault in faults(run, data if isinstance(data, Data) else None)
            )
        except InputError as error:
            board.problems.append(f"{run.path}: {error}")
    board.unchecked.extend(f"Could not recompute {count} record(s) on {what}." for what, count in skipped.items())
