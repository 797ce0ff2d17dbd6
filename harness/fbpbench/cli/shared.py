"""Options that several commands take, and what a command hands back."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from fbpbench.results.store import Run

DataRoot = Annotated[
    Path | None, Option(metavar="DIR", help="A dataset's folder or one above it. Default: FBPBENCH_DATA, or data/.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run store. Default: FBPBENCH_RUNS, or runs/.")]
Plugins = Annotated[list[Path] | None, Option("--plugin", metavar="FILE", help="A local plugin file. Repeatable.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]

OneRun = Annotated[str, Argument(metavar="RUN", help="An id, a unique prefix of one, or a folder.")]
Runs = Annotated[list[str], Argument(metavar="RUN...", help="Ids, unique prefixes of them, or folders.")]

Dataset = Annotated[str | None, Option(metavar="NAME", help="With any options, as in table:file=ratings.csv.")]
Protocol = Annotated[str | None, Option(metavar="NAME", help="Default: the dataset's first.")]
Fold = Annotated[int | None, Option(metavar="N", help="Only this fold, counting from 1.")]
ValFraction = Annotated[
    float | None, Option(metavar="X", help="Of the training split, if the protocol has no validation split.")
]
Limit = Annotated[int | None, Option(metavar="N", help="Keep so many samples of each split. Not official.")]
SplitSeed = Annotated[int | None, Option(metavar="N", help="Moves every choice of samples. Default: 0.")]
Tune = Annotated[bool, Option("--tune", help="Score on validation data, and never predict the test split.")]
Crop = Annotated[str | None, Option(metavar="aligned|detect|raw", help="Default: the dataset's.")]
Recipe = Annotated[str | None, Option(metavar="NAME|FILE", help="Default: the dataset's.")]
Epochs = Annotated[int | None, Option(metavar="N", help="Instead of the recipe's.")]
BatchSize = Annotated[int | None, Option(metavar="N", help="Instead of the recipe's.")]
Rate = Annotated[float | None, Option(metavar="X", help="The learning rate, instead of the recipe's.")]
Optimizer = Annotated[
    str | None, Option(metavar="adam|adamw|adagrad|sgd", help="Brings its own rate, unless --lr is given.")
]
Select = Annotated[str | None, Option(metavar="last|best-val|best-test", help="Which epoch counts. Default: last.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda|cuda:N|mps", help="Default: auto.")]
Precision = Annotated[
    str | None, Option(metavar="auto|fp32|bf16|fp16", help="Default: mixed where the hardware has it.")
]
Force = Annotated[bool, Option("--force", help="Do it again, even if it is finished.")]


@dataclass(frozen=True)
class Reply:
    text: str
    failed: bool = False


def reply(as_json: bool, data: object, text: Callable[[], str], failed: bool = False) -> Reply:
    return Reply(json.dumps(data, indent=1, allow_nan=False) if as_json else text(), failed)


def run_reply(as_json: bool, run: "Run") -> Reply:
    def text() -> str:
        from fbpbench.reports.describe import describe

        return describe(run)

    return reply(as_json, run.summary(), text)


def run_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that describe a run."""
    from fbpbench.actions.spec import RunSpec

    return {key: value for key, value in arguments.items() if key in RunSpec.model_fields}
