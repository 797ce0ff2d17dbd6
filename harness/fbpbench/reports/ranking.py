"""A table's columns, and the table for a terminal, a spreadsheet or a paper."""

from collections.abc import Sequence

from fbpbench.cells import to_csv
from fbpbench.messages import duration, one_line
from fbpbench.reports.board import Row, Table
from fbpbench.reports.text import NONE, latex, metric_names, number, terminal_table

FEW_SEEDS = "† Fewer than three seeds: the verdict holds for these runs only, not for the methods."


def ranking(table: Table) -> tuple[list[str], list[list[str]]]:
    """The header and cells that every format shares."""
    main = table.about.main_metric
    others = [name for name in table.about.score.metrics if name != main]
    header = [
        "Rank",
        "Method",
        *metric_names([main]),
        "95% interval",
        "Against the leader",
        *metric_names(others),
        "Seeds",
    ]
    rows = [
        [
            str(rank) if row.value is not None else NONE,
            row.first.name,
            number(row.value) + ("" if row.spread is None else f" ± {row.spread:.4f}"),
            " to ".join(map(number, row.interval)) if row.interval else NONE,
            (verdict + " †" * table.only_these_runs(row)) if verdict else NONE,
            *(number(row.metrics.get(name)) for name in others),
            str(len(row.records)),
        ]
        for rank, (row, verdict) in enumerate(zip(table.rows, table.verdicts, strict=True), 1)
    ]
    return header, rows


def footnote(table: Table) -> list[str]:
    return [FEW_SEEDS] if any(map(table.only_these_runs, table.rows)) else []


def time_taken(row: Row) -> str:
    return duration(row.seconds) if row.seconds else NONE


def for_terminal(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        header, rows = ranking(table)
        cells = [
            [*shared[:6], shared[-1], time_taken(row), row.first.id]
            for shared, row in zip(rows, table.rows, strict=True)
        ]
        narrow = [*header[:4], "Verdict", header[5], header[-1], "Time", "Run"]
        title = one_line(f"{table.about.dataset}: {table.title}")
        blocks.append("\n".join([title, "", terminal_table(narrow, cells), *footnote(table)]))
    return "\n\n".join(blocks)


def as_csv(tables: Sequence[Table]) -> str:
    metrics = list(dict.fromkeys(name for table in tables for name in table.about.score.metrics))
    facts = ["dataset", "protocol", "selection", "official", "table"]
    details = ["id", "name", "verdict", "only_these_runs", "seeds", "spread", "seconds", "device"]
    lines: list[list[object]] = [[*facts, "rank", *details, *metrics, "low", "high"]]
    for summary in map(Table.summary, tables):
        for rank, row in enumerate(summary["rows"], 1):
            values = [*map(row["metrics"].get, metrics), *(row["interval"] or (None, None))]
            lines.append([*map(summary.get, facts), rank, *map(row.get, details), *values])
    return to_csv(lines).rstrip("\n")


def as_latex(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        header, rows = ranking(table)
        head, *body = (" & ".join(map(latex, cells)) + r" \\" for cells in (header, *rows))
        caption = latex(" ".join([f"{table.about.dataset}: {table.title}.", *footnote(table)]))
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\begin{{tabular}}{{rl{'c' * (len(header) - 2)}}}",
        ]
        blocks.append(
            "\n".join([*lines, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"])
        )
    return "\n\n".join(blocks)
