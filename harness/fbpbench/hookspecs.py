"""The four hooks. Each returns light entries, whose factories are imported only when used."""

from collections.abc import Iterable

import pluggy

from fbpbench.contracts.entries import DatasetEntry, FusionEntry, LossEntry, ModelEntry

hookspec = pluggy.HookspecMarker("fbpbench")
hookimpl = pluggy.HookimplMarker("fbpbench")


@hookspec
def fbpbench_datasets() -> Iterable[DatasetEntry]:
    """Datasets: `factory(request, **options)` returns a `Dataset`."""
    raise NotImplementedError


@hookspec
def fbpbench_models() -> Iterable[ModelEntry]:
    """Models: `factory(task, **options)` returns a `Model` or an `Estimator`."""
    raise NotImplementedError


@hookspec
def fbpbench_losses() -> Iterable[LossEntry]:
    """Losses: `factory(task, **options)` returns a function or module of `(outputs, batch, progress)`."""
    raise NotImplementedError


@hookspec
def fbpbench_fusions() -> Iterable[FusionEntry]:
    """Fusions: `factory(task, **options)` returns a `Fusion`."""
    raise NotImplementedError
