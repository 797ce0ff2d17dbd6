"""`fbpbench sweep` and `fbpbench demo`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fbpbench
from fbpbench.cli import shared
from fbpbench.errors import InputError
from fbpbench.reports.text import terminal_table

if TYPE_CHECKING:
    from fbpbench.sweeps.sweep import Sweep


def sweep(
    suite: Annotated[str, Argument(help="A built-in name or a TOML file.")],
    dry_run: Annotated[bool, Option("--dry-run", help="List what is done and what is left.")] = False,
    jobs: Annotated[int, Option(metavar="N", min=1, help="Processes on each GPU, or on the CPU.")] = 1,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="As in model.weights=paper. Repeatable.")
    ] = None,
    seed: Annotated[list[int] | None, Option(metavar="N", help="Repeat it for several seeds.")] = None,
    dataset: shared.Dataset = None,
    protocol: shared.Protocol = None,
    fold: shared.Fold = None,
    recipe: shared.Recipe = None,
    crop: shared.Crop = None,
    epochs: shared.Epochs = None,
    batch_size: shared.BatchSize = None,
    lr: shared.Rate = None,
    optimizer: shared.Optimizer = None,
    val_fraction: shared.ValFraction = None,
    select: shared.Select = None,
    tune: shared.Tune = False,
    limit: shared.Limit = None,
    split_seed: shared.SplitSeed = None,
    device: shared.Device = None,
    precision: shared.Precision = None,
    slurm: Annotated[bool, Option("--slurm", help="Submit the jobs as SLURM arrays, and wait for them.")] = False,
    partition: Annotated[str | None, Option(metavar="NAME", help="With --slurm.")] = None,
    time: Annotated[
        int | None, Option(metavar="MINUTES", help="With --slurm: for each job, which is then requeued.")
    ] = None,
    gpus: Annotated[int | None, Option(metavar="N", help="With --slurm: for each job.")] = None,
    cpus: Annotated[int | None, Option(metavar="N", help="With --slurm: for each job.")] = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="With --slurm: for each job, as in 16G.")] = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Train a suite's runs and fuse them. Run options apply to all of them.

    Starting it again does only what is left. The status is 1 if any job failed.
    """
    overrides = shared.run_options(locals()) | {"tune": tune or None, "seed": seed or None}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals or key in ("suite", "dry_run", "jobs", "slurm", "workspace"):
            raise InputError(f"--set takes a run's or a plugin's option, as in model.weights=paper, not {setting!r}.")
        overrides[key] = value
    cluster = {"partition": partition, "time": time, "gpus": gpus, "cpus": cpus, "memory": memory}
    if not slurm and any(value is not None for value in cluster.values()):
        raise InputError("--partition, --time, --gpus, --cpus and --memory go with --slurm.")
    outcome = fbpbench.sweep(
        suite,
        dry_run=dry_run,
        jobs=jobs,
        slurm=cluster if slurm else None,
        **overrides,
        workspace=fbpbench.Workspace(data_root, out, plugins),
    )
    return _reply(outcome, as_json, dry_run)


def demo(
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Train, fuse and rank on generated faces. Nothing is downloaded."""
    return _reply(fbpbench.demo(fbpbench.Workspace(data_root, out, plugins)), as_json, dry_run=False)


def _reply(outcome: "Sweep", as_json: bool, dry_run: bool) -> shared.Reply:
    from fbpbench.reports.board import build_tables
    from fbpbench.reports.ranking import for_terminal

    tables = build_tables(run.record for run in outcome.results)

    def text() -> str:
        blocks = [for_terminal(tables)] * bool(tables)
        if dry_run:
            rows = [[p.id, p.name, p.dataset, p.protocol, p.seed, len(p.done), len(p.left)] for p in outcome.planned]
            done, left = (sum(len(getattr(planned, part)) for planned in outcome.planned) for part in ("done", "left"))
            blocks.append(terminal_table(["Run", "Name", "Dataset", "Protocol", "Seed", "Folds done", "Left"], rows))
            blocks.append(f"{len(rows)} runs: {done} job(s) done, {left} left, then {len(outcome.fusions)} fusion(s).")
        if outcome.failures:
            blocks.append(
                terminal_table(["Failed", "Error", "Log"], [[f.what, f.error, f.log or ""] for f in outcome.failures])
            )
        return "\n\n".join(blocks)

    data = {part: list(map(asdict, getattr(outcome, part))) for part in ("planned", "fusions", "failures")}
    data |= {"results": [run.summary() for run in outcome.results], "tables": [table.summary() for table in tables]}
    return shared.reply(as_json, data, text, failed=bool(outcome.failures))
