"""The built-in losses."""

from collections.abc import Iterator

from fbpbench import LossEntry, Option, hookimpl
from fbpbench_plugins.citations import BOUGOURZI, LIN

ROBUST = "fbpbench_plugins.losses.robust"

# Name, what it is, its threshold's name, and the dynamic form's range. A fixed form defaults to the middle.
THRESHOLDED = [
    ("psl1", "Parametrised smooth L1", "alpha", 0.7, 0.3),
    ("huber", "Huber loss", "beta", 0.7, 0.3),
    ("tukey", "Tukey's biweight", "c", 2.0, 1.0),
]


def _regression(name: str, description: str, factory: str, formula: str, **thresholds: float) -> LossEntry:
    return LossEntry(
        name,
        description,
        f"{ROBUST}:{factory}",
        tasks=["regression"],
        citation=BOUGOURZI,
        options={key: Option(value, "a threshold on the error", low=1e-6) for key, value in thresholds.items()},
        fixed={"formula": formula},
        capturable=True,
        default=name == "mse",
    )


@hookimpl
def fbpbench_losses() -> Iterator[LossEntry]:
    yield _regression("l1", "Absolute error", "plain", "l1")
    yield _regression("mse", "Squared error", "plain", "mse")
    yield _regression("smooth-l1", "Squared below an error of 1, absolute above", "plain", "smooth-l1")
    for name, description, threshold, high, low in THRESHOLDED:
        yield _regression(name, description, "fixed", name, **{threshold: (high + low) / 2})
        moving = f"{description}, its threshold falling by a cosine law"
        yield _regression(f"dyn-{name}", moving, "dynamic", name, max=high, min=low)
    yield LossEntry(
        "cross-entropy",
        "Cross-entropy",
        "fbpbench_plugins.losses.cross_entropy:CrossEntropy",
        tasks=["classification"],
        citation=LIN,
        options={
            "smoothing": Option(0.0, "label smoothing", low=0, high=1),
            "weights": Option(
                "none", "weigh classes by their rarity in training", choices=["none", "balanced", "sqrt"]
            ),
        },
        capturable=True,
        default=True,
    )
