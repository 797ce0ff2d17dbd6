"""`fbpbench score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fbpbench
from fbpbench.cli import shared


def score(
    file: Annotated[Path, Argument(help="A table of sample ids and predictions.")],
    name: Annotated[str | None, Option(metavar="TEXT", help="The row's name. Default: the file's.")] = None,
    dataset: shared.Dataset = None,
    protocol: shared.Protocol = None,
    fold: shared.Fold = None,
    val_fraction: shared.ValFraction = None,
    tune: shared.Tune = False,
    limit: shared.Limit = None,
    split_seed: shared.SplitSeed = None,
    seed: Annotated[int, Option(metavar="N", help="Files with one name and different seeds share a row.")] = 0,
    column: Annotated[str | None, Option(metavar="NAME", help="The column of predictions, by name or number.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Of a workbook.")] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B,...", help="What the codes 0, 1, ... in the file stand for.")
    ] = None,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Score predictions that other code made."""
    options = shared.run_options(locals())
    codes = classes.split(",") if classes else ()
    return shared.run_reply(
        as_json,
        fbpbench.score(
            file,
            name,
            column=column,
            sheet=sheet,
            classes=codes,
            **options,
            workspace=fbpbench.Workspace(data_root, out, plugins),
        ),
    )
