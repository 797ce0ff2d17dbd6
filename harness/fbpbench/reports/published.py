"""The papers' figures: quoted beside ours, never ranked."""

import csv
from collections.abc import Sequence
from pathlib import Path

from fbpbench.plugins.options import join_spec, split_spec
from fbpbench.reports.board import Row, Table
from fbpbench.reports.text import NONE, markdown, markdown_table, metric_names, number
from fbpbench.results.record import Record, Training

FIGURES = Path(__file__).with_name("published-results.csv")
MOST_MATCHES = 3


def published_table(tables: Sequence[Table]) -> str | None:
    """For the dataset of these tables, if any paper reports on it."""
    about = tables[0].about
    with FIGURES.open(encoding="utf-8", newline="") as file:
        figures = [figure for figure in csv.DictReader(file) if figure["dataset"] == about.dataset]
    if not figures:
        return None
    ours: dict[str, list[tuple[Table, Row]]] = {}
    for table in tables:
        for row in table.rows if table.about.official else ():
            ours.setdefault(_signature(row.first), []).append((table, row))
    metrics = [name for name in about.score.metrics if any(figure.get(name) for figure in figures)]
    header = [
        "Source",
        "Protocol",
        "Method",
        "Selection",
        *metric_names(metrics),
        f"Our {metric_names([about.main_metric])[0]}",
        "Note",
    ]
    rows = [
        [
            f"[Table {figure['table']}](https://doi.org/{figure['doi']})",
            markdown(figure["protocol"]),
            markdown(
                " + ".join(filter(None, (figure["model"], figure["loss"], figure["optimizer"])))
                + " (crop=raw)" * (figure["crop"] == "raw")
            ),
            figure["selection"],
            *(figure[name] or NONE for name in metrics),
            _beside(figure, ours.get(figure["signature"] or NONE, [])),
            markdown(figure["note"]),
        ]
        for figure in figures
    ]
    return markdown_table(header, rows)


def _trainings(record: Record) -> list[Training]:
    members = [member.training for member in record.members] if record.fusion else [record.training]
    return [training for training in members if training] if all(members) else []


def _signature(record: Record) -> str:
    """What was run, in the notation of the CSV's last column. The recipe and the weights may differ."""

    def member(training: Training) -> str:
        name, options = split_spec(training.model)
        options.pop("weights", None)
        varied = (training.settings or {}).get("optimizer") if record.classes else training.loss
        return "+".join(filter(None, (join_spec(name, options), varied)))

    members = " ".join(sorted(map(member, _trainings(record))))
    return f"{record.fusion} of {members}" if record.fusion else members


def _beside(figure: dict[str, str], candidates: list[tuple[Table, Row]]) -> str:
    cells = []
    for table, row in candidates:
        trainings, protocol = _trainings(row.first), row.first.protocol
        if figure["protocol"] != protocol and "unstated" not in figure["protocol"]:
            continue
        if figure["crop"] and any(training.crop != figure["crop"] for training in trainings):
            continue
        recipes = sorted({training.recipe for training in trainings if training.recipe})
        how = ", ".join([*[protocol] * (protocol != figure["protocol"]), *recipes, table.selection])
        # The name carries every changed setting, so that a shortened run cannot pass for the paper's recipe.
        cells.append(f"[{number(row.value)}](#{row.first.id}) {markdown(f'{row.first.name}: {how}')}")
    return "; ".join(cells[:MOST_MATCHES]) or NONE
