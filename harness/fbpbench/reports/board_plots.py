"""A table's two pictures, as SVG."""

import io
import textwrap

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from fbpbench.files import digest
from fbpbench.messages import one_line
from fbpbench.reports.board import Row, Table
from fbpbench.reports.figures import BLUE, GREY, figure
from fbpbench.reports.text import metric_names, rounded

MOST_ROWS = 30
LABEL_WIDTH = 62


def score_plot(table: Table, mark: str) -> str:
    shown = _shown(table)
    labels = [
        "\n".join(
            textwrap.wrap(f"{rank}. {one_line(row.first.name)}", LABEL_WIDTH, max_lines=2, break_on_hyphens=False)
        )
        for rank, row, _ in shown
    ]
    with figure(5, 0.6 + 0.36 * len(shown)) as plot:
        axes = plot.subplots()
        for position, (_, row, colour) in enumerate(shown):
            axes.plot(row.interval or (), (position, position), color=colour)
            axes.plot(row.value or 0, position, "o", color=colour)
        axes.set_yticks(range(len(shown)), labels)
        axes.set_ylim(len(shown) - 0.5, -0.5)
        axes.set_xlabel(f"{_metric(table)} with its 95% interval. Grey: worse than the leader.")
        axes.grid(axis="x")
        return _svg(plot, mark, [labels, [(row.interval, colour) for _, row, colour in shown]])


def time_plot(table: Table, mark: str) -> str | None:
    points = [(rank, row.seconds, row.value or 0, colour) for rank, row, colour in _shown(table) if row.seconds > 0]
    if len(points) < 2:
        return None
    with figure(6.5, 3.6) as plot:
        axes = plot.subplots()
        for _, seconds, value, colour in points:
            axes.plot(seconds, value, "o", color=colour, markersize=5)
        axes.set_xscale("log")
        axes.margins(0.12)
        for place, (rank, seconds, value, _) in enumerate(points):  # Labels on all would overlap.
            if all(seconds < better[1] for better in points[:place]):
                axes.annotate(str(rank), (seconds, value), (0, 5), textcoords="offset points", ha="center")
        narrow = max(point[1] for point in points) < 300 * min(point[1] for point in points)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(
            xlabel="Training time in seconds, on each row's own hardware.\nRanks mark rows that no quicker one beats.",
            ylabel=_metric(table),
        )
        axes.grid()
        return _svg(plot, mark, points)


def _shown(table: Table) -> list[tuple[int, Row, str]]:
    ranked = enumerate(zip(table.rows, table.verdicts, strict=True), 1)
    return [(rank, row, GREY if verdict == "worse" else BLUE) for rank, (row, verdict) in ranked if row.interval][
        :MOST_ROWS
    ]


def _metric(table: Table) -> str:
    return metric_names([table.about.main_metric])[0]


def _svg(plot: Figure, mark: str, content: object) -> str:
    """The description names what is plotted, so that a check need not depend on matplotlib's version."""
    text = io.StringIO()
    plotted = digest(rounded(content, 6))[:16]
    plot.savefig(text, format="svg", metadata={"Date": None, "Description": f"{mark} Plotted: {plotted}"})
    return text.getvalue()
