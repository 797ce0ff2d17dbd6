"""Records grouped into tables of like results, and rows of one method's seeds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from fbpbench.results.record import Metrics, Record, Score, Selection
from fbpbench.scoring.score import mean_metrics
from fbpbench.scoring.uncertainty import ENOUGH_SEEDS, Estimate, estimate, worse_than_leader

SELECTIONS: dict[Selection, str] = {
    "last": "last epoch",
    "best-val": "epoch chosen on validation data",
    "best-test": "epoch chosen on test data",
    "unknown": "outside results, selection rule unknown",
}


@dataclass(frozen=True, eq=False)
class Row:
    records: list[Record]
    """One for each seed."""
    scores: list[Score]

    @property
    def first(self) -> Record:
        return self.records[0]

    @cached_property
    def metrics(self) -> Metrics:
        return mean_metrics([score.metrics for score in self.scores])

    @property
    def value(self) -> float | None:
        return self.metrics[self.first.main_metric]

    @property
    def per_seed(self) -> list[float | None]:
        return [score.metrics[self.first.main_metric] for score in self.scores]

    @cached_property
    def estimate(self) -> Estimate | None:
        return estimate(self.per_seed, [score.resamples for score in self.scores])

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        if self.estimate is None:
            return None
        low, high = self.estimate.interval()
        return max(low, 0 if self.first.classes else -1), min(high, 1)

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds."""
        values = self.per_seed
        return stdev(v for v in values if v is not None) if len(values) > 1 and None not in values else None

    @property
    def seconds(self) -> float:
        return fmean(record.seconds for record in self.records)

    def machines(self, field: str) -> str | None:
        machines = (fold.machine for record in self.records for fold in record.folds if fold.machine)
        return "; ".join(sorted({getattr(machine, field) for machine in machines})) or None


@dataclass(frozen=True, eq=False)
class Table:
    selection: Selection
    rows: list[Row]
    """The best first."""

    @property
    def about(self) -> Record:
        return self.rows[0].first

    @property
    def title(self) -> str:
        record = self.about
        options = (record.sampling.dataset or "").partition(":")[2]
        parts = [f"Protocol {record.protocol}", record.edition, options, SELECTIONS[self.selection]]
        parts += ["trained on other data"] * record.transferred + ["leaky: subjects cross splits"] * record.leaky
        unofficial = f" (not official: {'; '.join(record.shortfalls)})" if record.shortfalls else ""
        return ", ".join(filter(None, parts)) + unofficial

    @cached_property
    def verdicts(self) -> list[str | None]:
        """For each row: leader, tied or worse. None where its metric is undefined."""
        known = [row for row in self.rows if row.estimate]
        worse = worse_than_leader([row.estimate for row in known if row.estimate]) if known else []
        words = {row: "worse" if out else "tied" for row, out in zip(known, worse, strict=True)}
        return [words.get(row) if row is not self.rows[0] or row.value is None else "leader" for row in self.rows]

    def only_these_runs(self, row: Row) -> bool:
        """With too few seeds on either side, a verdict says nothing of the methods."""
        return row is not self.rows[0] and min(len(row.records), len(self.rows[0].records)) < ENOUGH_SEEDS

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        rows = [
            {
                "id": row.first.id,
                "name": row.first.name,
                "metrics": row.metrics,
                "seconds": row.seconds,
                "device": row.machines("device"),
                "ids": [record.id for record in row.records],
                "seeds": len(row.records),
                "spread": row.spread,
                "interval": row.interval,
                "verdict": verdict,
                "only_these_runs": self.only_these_runs(row),
            }
            for row, verdict in zip(self.rows, self.verdicts, strict=True)
        ]
        facts = self.about.model_dump(include={"dataset", "protocol", "official", "leaky", "table"})
        return facts | {"selection": self.selection, "title": self.title, "rows": rows}


def build_tables(records: Iterable[Record]) -> list[Table]:
    """A `best-test` run appears twice: its last epoch with the fair results, and its pick apart."""
    grouped: dict[tuple[Any, ...], dict[str, list[tuple[Record, Score]]]] = {}
    order = list(SELECTIONS)
    for record in sorted(records, key=lambda record: (record.last is not None, record.seeds, record.id)):
        for selection, score in {record.fair_selection: record.fair_score, record.selection: record.score}.items():
            standing = (not record.official, record.leaky, record.transferred)
            key = (
                record.dataset,
                *standing,
                record.protocol,
                order.index(selection),
                record.table,
                record.task,
                selection,
            )
            grouped.setdefault(key, {}).setdefault(record.method, []).append((record, score))
    tables = []
    for key in sorted(grouped):
        rows = [row for results in grouped[key].values() for row in _rows(results)]
        rows.sort(key=lambda row: (row.value is None, -(row.value or 0), row.first.name, row.first.id))
        tables.append(Table(key[-1], rows))
    return tables


def _rows(results: list[tuple[Record, Score]]) -> list[Row]:
    """Only independent results count as a row's seeds. One that shares a seed with it starts another row."""
    rows: list[tuple[Row, set[int]]] = []
    trainings = set()
    for record, score in results:
        if record.kind == "run":  # The same training under two selection rules has one last epoch.
            if tuple(record.seeds) in trainings:
                continue
            trainings.add(tuple(record.seeds))
        if (place := next((pair for pair in rows if pair[1].isdisjoint(record.seeds)), None)) is None:
            rows.append(place := (Row([], []), set()))
        place[0].records.append(record)
        place[0].scores.append(score)
        place[1].update(record.seeds)
    return [row for row, _ in rows]
