"""`fbpbench run`."""

from typing import Annotated

from typer import Option

import fbpbench
from fbpbench.cli import shared


def run(
    model: Annotated[
        str | None, Option(metavar="NAME", help="With any options, as in timm:name=resnet50.a1_in1k.")
    ] = None,
    loss: Annotated[
        str | None, Option(metavar="NAME", help="As in dyn-psl1:max=0.7. Default: mse or cross-entropy.")
    ] = None,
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
    seed: Annotated[int, Option(metavar="N", help="Moves the training only.")] = 0,
    split_seed: shared.SplitSeed = None,
    init: Annotated[str | None, Option(metavar="RUN", help="Start from this run's weights.")] = None,
    device: shared.Device = None,
    precision: shared.Precision = None,
    cuda_graph: Annotated[
        bool | None,
        Option("--cuda-graph/--no-cuda-graph", help="Replay the step as a CUDA graph. Default: where it is safe."),
    ] = None,
    force: shared.Force = False,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Train and score a model, by default on SCUT-FBP5500.

    A stopped run resumes, and a finished one is returned at once.
    """
    options = shared.run_options(locals())
    return shared.run_reply(as_json, fbpbench.run(**options, workspace=fbpbench.Workspace(data_root, out, plugins)))
