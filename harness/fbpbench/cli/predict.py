"""`fbpbench predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fbpbench
from fbpbench.cells import to_csv
from fbpbench.cli import shared
from fbpbench.errors import unknown
from fbpbench.messages import say
from fbpbench.reports.text import terminal_table

MEANING = (
    "A score estimates the mean opinion of the small group who rated the training data, with their biases. "
    "It is for research on methods, not for judging people."
)


def predict(
    run: shared.OneRun,
    images: Annotated[list[Path], Argument(metavar="IMAGE|FOLDER...", help="Photos, or folders of them.")],
    format: Annotated[str, Option(metavar="table|csv|json", help="How to print the predictions.")] = "table",
    crop: Annotated[str | None, Option(metavar="detect|raw", help="Default: as in training.")] = None,
    device: shared.Device = None,
    precision: shared.Precision = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Score photos with a run or a fusion.

    Of several faces, the largest is scored. The status is 1 only if no photo could be scored.
    """
    if format not in (formats := ("table", "csv", "json")):
        raise unknown("format", format, formats)
    rows = fbpbench.predict(
        run,
        images,
        crop=crop,
        device=device,
        precision=precision,
        workspace=fbpbench.Workspace(data_root, out, plugins),
    )
    failed = sum("error" in row for row in rows)
    if any(isinstance(row.get("prediction"), float) for row in rows):
        say(MEANING)
    if failed:
        say(f"{failed} of {len(rows)} file(s) could not be scored.")
    text = (
        (lambda: _csv(rows))
        if format == "csv"
        else (lambda: terminal_table(["File", "Prediction", "Note"], map(_cells, rows)))
    )
    return shared.reply(as_json or format == "json", {"predictions": rows}, text, failed == len(rows))


def _csv(rows: list[dict[str, Any]]) -> str:
    fields, classes = (
        ["file", "prediction", "faces", "error"],
        max((list(row.get("probabilities", ())) for row in rows), key=len),
    )
    lines = ([*map(row.get, fields), *map(row.get("probabilities", {}).get, classes)] for row in rows)
    return to_csv([fields + classes, *lines]).rstrip("\n")


def _cells(row: dict[str, Any]) -> list[str]:
    if "error" in row:
        return [row["file"], "", row["error"]]
    value = row["prediction"]
    shown = f"{value} ({row['probabilities'][value]:.0%})" if "probabilities" in row else f"{value:.2f}"
    return [row["file"], shown, f"the largest of {row['faces']} faces" if (row["faces"] or 0) > 1 else ""]
