"""Running the checks of whichever kinds of plugin bear a name."""

from collections.abc import Iterator

from fbpbench.actions.workspace import Workspace
from fbpbench.checks.trial import Finding
from fbpbench.contracts.entries import DatasetEntry, Entry, FusionEntry, LossEntry, ModelEntry
from fbpbench.plugins.options import split_spec
from fbpbench.plugins.registry import KINDS


def check_plugin(
    name: str, *, model: str | None = None, protocol: str | None = None, workspace: Workspace | None = None
) -> list[Finding]:
    """`name` may carry options. `model` pairs a loss with a model whose own outputs it reads."""
    workspace = workspace or Workspace()
    bare, entries = split_spec(name)[0], [entry for entry, _ in workspace.registry.entries(Entry)]
    kinds = [kind for kind in KINDS.values() if any(isinstance(e, kind) and e.name == bare for e in entries)]
    if not kinds:
        raise workspace.registry.not_found("plugin", bare, {entry.name for entry in entries})
    return [
        Finding(f"{setting}: {finding.check}", finding.problem)
        for kind in kinds
        for setting, findings in _checks(kind, name, model, protocol, workspace)
        for finding in findings
    ]


def _checks(
    kind: type[Entry], name: str, model: str | None, protocol: str | None, workspace: Workspace
) -> Iterator[tuple[str, Iterator[Finding]]]:
    """Each kind's checks are imported only when needed, since two of them load torch."""
    registry = workspace.registry
    if kind is DatasetEntry:
        from fbpbench.checks.datasets import check_dataset

        dataset = registry.resolve(DatasetEntry, name)
        for one in [protocol] if protocol else dataset.entry.protocols:
            yield f"dataset, {one}", check_dataset(dataset, one, workspace.data_root)
    elif kind is FusionEntry:
        from fbpbench.checks.fitted import check_fusion

        fusion = registry.resolve(FusionEntry, name)
        yield from ((f"fusion, {task}", check_fusion(fusion, task)) for task in fusion.entry.tasks)
    elif kind is LossEntry:
        from fbpbench.checks.networks import check_loss

        loss, paired = registry.resolve(LossEntry, name), registry.resolve(ModelEntry, model) if model else None
        yield from ((f"loss, {task}", check_loss(loss, task, paired)) for task in loss.entry.tasks)
    else:
        from fbpbench.checks.fitted import check_estimator
        from fbpbench.checks.networks import check_network

        plugin = registry.resolve(ModelEntry, name)
        check = check_estimator if plugin.entry.estimator else check_network
        yield from ((f"model, {task}", check(plugin, task)) for task in plugin.entry.tasks)
