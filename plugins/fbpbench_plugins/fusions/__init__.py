"""The built-in fusions."""

from collections.abc import Iterator

from fbpbench import FusionEntry, Option, hookimpl
from fbpbench_plugins.citations import BOUGOURZI, LIN

HERE = "fbpbench_plugins.fusions"


@hookimpl
def fbpbench_fusions() -> Iterator[FusionEntry]:
    yield FusionEntry("mean", "The mean of the members' predictions", f"{HERE}.plain:mean", citation=BOUGOURZI)
    yield FusionEntry(
        "vote",
        "One vote per member; the mean breaks ties",
        f"{HERE}.plain:vote",
        tasks=["classification"],
        citation=LIN,
    )
    yield FusionEntry(
        "greedy",
        "Forward selection with replacement, on validation data",
        f"{HERE}.greedy:greedy",
        citation="Caruana, Niculescu-Mizil, Crew and Ksikes (2004), Ensemble selection from libraries of models",
        options={"rounds": Option(25, "the most picks", low=1)},
    )
    yield FusionEntry(
        "fuzzy-pso",
        "A fuzzy integral whose densities a particle swarm fits on validation data",
        f"{HERE}.fuzzy_pso:fuzzy_pso",
        citation=LIN,
        options={
            "rule": Option("max", "the integral; max is Choquet for regression", choices=["max", "sugeno", "choquet"]),
            "particles": Option(50, low=1),
            "iterations": Option(1000, low=0),
            "seed": Option(0, low=0),
            "prune": Option(False, "drop weak or redundant members"),
        },
    )
