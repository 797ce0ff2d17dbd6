"""`fbpbench evaluate`."""

from typing import Annotated

from typer import Option

import fbpbench
from fbpbench.cli import shared


def evaluate(
    run: shared.OneRun,
    dataset: Annotated[str, Option(metavar="NAME", help="With any options, as in table:file=ratings.csv.")],
    protocol: shared.Protocol = None,
    crop: Annotated[str | None, Option(metavar="aligned|detect|raw", help="Default: the nearest to the run's.")] = None,
    val_fraction: shared.ValFraction = None,
    tune: shared.Tune = False,
    limit: shared.Limit = None,
    split_seed: shared.SplitSeed = None,
    device: shared.Device = None,
    precision: shared.Precision = None,
    force: shared.Force = False,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Score a trained run on the test samples of other data."""
    options = shared.run_options(locals())
    return shared.run_reply(
        as_json, fbpbench.evaluate(run, **options, workspace=fbpbench.Workspace(data_root, out, plugins))
    )
