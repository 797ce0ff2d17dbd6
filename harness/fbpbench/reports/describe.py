"""One result, for a terminal."""

from fbpbench.errors import examples
from fbpbench.messages import duration, one_line
from fbpbench.reports.board import SELECTIONS, Row
from fbpbench.reports.text import metric_names, number, rounded, terminal_table
from fbpbench.results.record import Metrics
from fbpbench.results.store import Run


def describe(run: Run) -> str:
    """The metrics, beside those of the members or folds."""
    record = run.record
    standing = "" if record.official else f"; not official: {'; '.join(record.shortfalls)}"
    protocol = record.protocol + " (leaky)" * record.leaky
    lines = [
        f"{record.name}  [{record.id}]",
        f"{record.sampling.dataset}, protocol {protocol}, {SELECTIONS[record.selection]}{standing}",
    ]
    rows = [(member.name, member.metrics) for member in record.members if record.fusion]
    if not rows and len(record.folds) > 1:
        rows = [(f"fold {fold.fold}", own) for fold, own in zip(record.folds, record.score.folds, strict=True)]
    rows += [("last epoch", record.last.metrics)] if record.last else []
    rows.append(("fused" if record.fusion else "result", run.metrics))
    interval = Row([record], [record.score]).interval
    facts = (
        [f"95% interval of {metric_names([record.main_metric])[0]}: {' to '.join(map(number, interval))}"]
        if interval
        else []
    )
    facts += [f"Time: {duration(record.seconds)}"] * (record.seconds > 0)
    first = record.folds[0]
    facts += [f"{first.images_per_second} training images/s"] * bool(first.images_per_second)
    if record.kind == "run" and first.machine and first.machine.peak_memory_mb:
        facts.append(f"Peak memory: {first.machine.peak_memory_mb} MB")
    return "\n".join(
        [*map(one_line, lines), "", _metrics_table("", rows), "", ". ".join([*facts, f"Stored in {run.path}"])]
    )


def describe_fully(run: Run) -> str:
    record, score, first = run.record, run.record.score, run.record.folds[0]
    blocks = [describe(run)]
    for attribute, groups in score.subgroups.items():
        if parts := [(f"{value} (n = {group.n})", group.metrics) for value, group in groups.items()]:
            blocks.append(_metrics_table(attribute, parts))
    if score.confusion:
        rows = [[name, *counts] for name, counts in zip(record.classes, score.confusion, strict=False)]
        blocks.append("Confusion matrix\n" + terminal_table(["true \\ predicted", *record.classes], rows))
    facts: dict[str, object] = {
        "Pretrained weights": first.weights,
        "Parameters": first.parameters,
        "Input size": first.size,
    }
    if record.training and record.training.settings:
        facts[f"Recipe {record.training.recipe}"] = ", ".join(
            f"{key}={value}" for key, value in record.training.settings.items() if value
        )
    if record.selection.startswith("best"):
        facts["Epochs picked"] = ", ".join(str(fold.epoch) for fold in record.folds if fold.epoch)
    facts["Crops without a located face"] = examples(sorted({id for fold in record.folds for id in fold.guessed_crops}))
    facts |= {
        f"Fitted in fold {first.fold}, {name}": rounded(values, 3) for name, values in (first.fitted or {}).items()
    }
    if machine := first.machine:
        facts["Hardware"] = ", ".join(filter(None, (machine.hardware, machine.precision)))
        facts["Versions"] = ", ".join(f"{name} {version}" for name, version in machine.versions.items())
        facts["Git commit"] = machine.git_commit
    facts["Command"] = record.command
    return "\n\n".join([*blocks, "\n".join(one_line(f"{label}: {value}") for label, value in facts.items() if value)])


def _metrics_table(label: str, rows: list[tuple[str, Metrics]]) -> str:
    names = list(rows[-1][1])
    return terminal_table(
        [label, *metric_names(names)], [[name, *(number(own.get(key)) for key in names)] for name, own in rows]
    )
