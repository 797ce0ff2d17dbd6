"""`fbpbench compare`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

import fbpbench
from fbpbench.cli import shared
from fbpbench.reports.text import metric_names, number, terminal_table


def compare(
    a: shared.OneRun,
    b: shared.OneRun,
    only_these: Annotated[
        bool, Option("--only-these", help="Leave out the other seeds stored beside the two runs.")
    ] = False,
    data_root: shared.DataRoot = None,
    out: shared.Out = None,
    plugins: shared.Plugins = None,
    as_json: shared.AsJson = False,
) -> shared.Reply:
    """Test the paired difference between two results, and show how they were set up differently."""
    result = fbpbench.compare(a, b, all_seeds=not only_these, workspace=fbpbench.Workspace(data_root, out, plugins))

    def text() -> str:
        (metric,), (low, high) = metric_names([result.metric]), result.interval
        sides = [
            [label, side.name, number(side.value), " ".join(side.ids)]
            for label, side in (("A", result.a), ("B", result.b))
        ]
        p_value = "p < 0.0001" if result.p_value < 1e-4 else f"p = {result.p_value:.4f}"
        verdict = "They cannot be told apart." if low <= 0 <= high else f"{'A' if low > 0 else 'B'} is better."
        caveat = (
            " With fewer than three seeds, that holds for these runs only, not for the methods."
            * result.only_these_runs
        )
        blocks = [
            terminal_table(["", "Method", metric, "Runs"], sides),
            f"A - B = {result.difference:+.4f}, 95% interval {low:+.4f} to {high:+.4f}, {p_value}.\n{verdict}{caveat}",
            terminal_table(["Differs in", "A", "B"], [[key, *values] for key, values in result.differs.items()]),
        ]
        return "\n\n".join(blocks if result.differs else blocks[:2])

    return shared.reply(as_json, asdict(result), text)
