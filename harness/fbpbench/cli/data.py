"""`fbpbench data`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fbpbench
from fbpbench.cli import shared
from fbpbench.errors import examples
from fbpbench.messages import one_line
from fbpbench.reports.text import terminal_table

Name = Annotated[str, Argument(metavar="DATASET", help="With any options, as in table:file=ratings.csv.")]
MOST_SHOWN = 20


def check(
    dataset: Name,
    protocol: shared.Protocol = None,
    limit: shared.Limit = None,
    split_seed: shared.SplitSeed = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Report missing, unreadable and duplicate images, and duplicates across splits."""
    report = fbpbench.check_data(**shared.run_options(locals()), workspace=fbpbench.Workspace(data_root, out, plugins))

    def text() -> str:
        subjects = f" of {report.subjects} subjects" * bool(report.subjects)
        standing = f"Not official: {'; '.join(report.shortfalls)}." if report.shortfalls else "Complete."
        lines = [
            f"{report.dataset} {report.protocol}: {report.samples} samples{subjects}.",
            f"Digest {report.digest}. {standing}",
        ]
        lines += [", ".join(f"{name} {count}" for name, count in report.classes.items())] * bool(report.classes)
        lines += ["Fold {fold}: {train} train, {val} val, {test} test".format(**fold) for fold in report.folds]
        findings = {
            "Missing": report.missing,
            "Unreadable": list(report.unreadable.values()),
            "Blank": report.blank,
            "Without landmarks": report.without_landmarks,
            "Groups of duplicates": [" = ".join(group) for group in report.duplicates],
            "Duplicates across splits": report.across_splits,
        }
        for label, items in findings.items():
            lines.append(f"{label}: {len(items)}" + f" ({examples(items, MOST_SHOWN)})" * bool(items))
        return "\n".join(map(one_line, lines))

    return shared.reply(as_json, asdict(report), text, failed=not report.ok)


def download(
    dataset: Name,
    archive: Annotated[Path | None, Option(metavar="FILE", help="An archive that was fetched by hand.")] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="A mirror to fetch it from.")] = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Show the licence, fetch the archive, check it, and unpack it under the data root."""
    folder = fbpbench.download_data(
        dataset, archive=archive, url=url, workspace=fbpbench.Workspace(data_root, out, plugins)
    )
    return shared.reply(as_json, {"path": str(folder)}, lambda: str(folder))


def preview(
    dataset: Name,
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Default: a seeded choice.")] = None,
    to: Annotated[Path | None, Option(metavar="FILE", help="Default: DATASET-preview.png in the run store.")] = None,
    count: Annotated[
        int, Option("--count", "--limit", metavar="N", min=1, max=2000, help="How many, without ids.")
    ] = 32,
    crop: shared.Crop = None,
    protocol: shared.Protocol = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Draw a contact sheet of crops. A red caption means that the face was not located."""
    path = fbpbench.preview_data(
        dataset,
        to,
        ids=ids,
        count=count,
        crop=crop,
        protocol=protocol,
        workspace=fbpbench.Workspace(data_root, out, plugins),
    )
    return shared.reply(as_json, {"path": str(path)}, lambda: str(path))


def splits(
    dataset: Name,
    protocol: shared.Protocol = None,
    val_fraction: shared.ValFraction = None,
    tune: shared.Tune = False,
    limit: shared.Limit = None,
    split_seed: shared.SplitSeed = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Show the size of each split. With --json, their ids."""
    folds = fbpbench.splits(**shared.run_options(locals()), workspace=fbpbench.Workspace(data_root, out, plugins))
    rows = [[fold["fold"], *(len(fold[split]) for split in ("train", "val", "test"))] for fold in folds]
    return shared.reply(as_json, {"folds": folds}, lambda: terminal_table(["Fold", "Train", "Val", "Test"], rows))
