"""One run's pictures, as PNG."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from fbpbench.arrays import Array
from fbpbench.messages import one_line
from fbpbench.reports.figures import BLUE, GREY, figure

CURVES = ("loss", "lr", "threshold")
MOST_COUNTS = 20  # Classes. With more, the counts no longer fit their cells.


def learning_curves(path: Path, title: str, histories: Mapping[int, Mapping[str, Array]]) -> None:
    first = next(iter(histories.values()))
    columns = [name for name in first if name in CURVES or name.startswith(("val_", "test_"))]
    with figure(3.2 * len(columns), 3) as plot:
        plot.set_layout_engine("constrained")
        for axes, column in zip(plot.subplots(1, len(columns), squeeze=False)[0], columns, strict=True):
            for fold, history in histories.items():
                values = history.get(column, np.empty(0))
                axes.plot(np.arange(len(values)) + 1, values, ".-", label=f"fold {fold}")
            axes.set(xlabel="epoch", title=one_line(column))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.grid()
        if len(histories) > 1:
            plot.legend(*axes.get_legend_handles_labels(), loc="outside right center")
        plot.suptitle(one_line(title))
        plot.savefig(path)


def predicted_against_true(path: Path, title: str, predicted: Array, true: Array) -> None:
    with figure(4.5, 4.5) as plot:
        axes = plot.subplots()
        axes.axline((true.mean(), true.mean()), slope=1, color=GREY, linewidth=1)
        axes.scatter(true, predicted, s=8, alpha=0.4, color=BLUE, linewidths=0)
        axes.set(xlabel="true score", ylabel="predicted score", title=one_line(title))
        axes.grid()
        plot.savefig(path)


def confusion_matrix(path: Path, title: str, counts: Array, classes: Sequence[str]) -> None:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    names = [one_line(name) for name in classes]
    with figure(5, 5) as plot:
        axes = plot.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(counts) if len(classes) <= MOST_COUNTS else ():
            axes.text(
                column,
                row,
                str(count),
                ha="center",
                va="center",
                color="white" if shares[row, column] > 0.55 else "black",
            )
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="predicted", ylabel="true (shaded by its share of the row)", title=one_line(title))
        plot.savefig(path)
