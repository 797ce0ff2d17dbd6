"""`fbpbench fuse`."""

from typing import Annotated

from typer import Option

import fbpbench
from fbpbench.cli import shared


def fuse(
    runs: shared.Runs,
    fusion: Annotated[str, Option(metavar="NAME", help="With any options, as in fuzzy-pso:prune=true.")] = "mean",
    name: Annotated[str | None, Option(metavar="TEXT", help="The row's name. Default: from the members.")] = None,
    dataset: Annotated[str | None, Option(metavar="NAME", help="Only to say where your own data has moved.")] = None,
    force: shared.Force = False,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Fuse runs' stored predictions, and show the members beside the result."""
    return shared.run_reply(
        as_json,
        fbpbench.fuse(
            runs,
            fusion,
            name=name,
            dataset=dataset,
            force=force,
            workspace=fbpbench.Workspace(data_root, out, plugins),
        ),
    )
