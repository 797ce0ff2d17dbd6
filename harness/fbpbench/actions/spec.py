"""A run as the user asks for it: the options of `fbpbench run`, and the keys of a suite."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from fbpbench.contracts.dataset import Crop
from fbpbench.data.sampling import Sampling
from fbpbench.plugins.options import spell
from fbpbench.recipes import Optimizer
from fbpbench.validation import ANY_CASE, Checked, blamed_on

C = TypeVar("C", bound=Checked)

RECIPE_FLAGS = ("epochs", "batch_size", "lr", "optimizer")
NETWORK_ONLY = ("loss", "recipe", *RECIPE_FLAGS, "init")


class Compute(Checked):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$"), ANY_CASE] = "auto"
    precision: Annotated[Literal["auto", "fp32", "bf16", "fp16"], ANY_CASE] = "auto"


class RunSpec(Sampling, Compute):
    model: str | None = None
    """Needed, unless `init` supplies it."""
    loss: str | None = None
    fold: Annotated[int, Field(ge=1)] | None = None
    recipe: str | None = None
    crop: Annotated[Crop | None, ANY_CASE] = None
    epochs: int | None = None
    batch_size: int | None = None
    lr: float | None = None
    optimizer: Annotated[Optimizer | None, ANY_CASE] = None
    select: Annotated[Literal["last", "best-val", "best-test"], ANY_CASE] = "last"
    seed: int = 0
    init: str | None = None
    cuda_graph: bool | None = None
    """None: where it is safe."""
    force: bool = False


def parse(kind: type[C], options: Mapping[str, Any]) -> C:
    """None stands for an option that was not given."""
    with blamed_on("Bad option", kind):
        return kind.model_validate({key: value for key, value in options.items() if value is not None})


def command_line(words: Iterable[str], options: Mapping[str, Any]) -> str:
    line = ["fbpbench", *words]
    for key, value in options.items():
        if value is not None and value is not False:
            line += [f"--{key.replace('_', '-')}"] + ([] if value is True else [spell(value)])
    return shlex.join(line)
