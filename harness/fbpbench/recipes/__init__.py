"""A recipe is data: how long, how fast and on what variations of the images a network trains."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from fbpbench.errors import InputError, unknown
from fbpbench.validation import ANY_CASE, Checked, blamed_on

Optimizer: TypeAlias = Literal["adam", "adamw", "adagrad", "sgd"]
Share: TypeAlias = Annotated[float, Field(ge=0, lt=1)]

# The rate of an optimiser that is chosen without one. They come from short runs of LeNet, AlexNet and GoogLeNet
# on FER2013's validation split. At its usual 1e-2, Adagrad stalls the last two.
RATES: dict[Optimizer, float] = {"adam": 3e-4, "adamw": 3e-4, "adagrad": 2e-3, "sgd": 1e-2}


class Recipe(Checked):
    description: str = ""
    quicker: str | None = None
    """The recipe to suggest when this one will take hours."""
    epochs: Annotated[int, Field(ge=1)]
    batch_size: Annotated[int, Field(ge=1)] = 16
    optimizer: Annotated[Optimizer, ANY_CASE] = "adam"
    lr: Annotated[float, Field(gt=0)] | None = None
    weight_decay: Annotated[float, Field(ge=0)] = 0
    schedule: Annotated[Literal["constant", "steps", "linear", "cosine"], ANY_CASE] = "constant"
    milestones: tuple[Share, ...] = (0.5, 0.75)
    warmup: Share = 0
    clip: Annotated[float, Field(gt=0)] | None = None
    size: Annotated[int, Field(ge=8, le=2048)] | None = None
    margin: Share = 0
    rotate: Annotated[float, Field(ge=0, le=180)] = 0
    shift: Share = 0
    zoom: Share = 0
    flip: bool = False
    flip_average: bool = False

    @property
    def rate(self) -> float:
        return self.lr or RATES[self.optimizer]

    def settings(self) -> dict[str, Any]:
        """The fields that decide a result. A margin counts only when set, so that stored runs keep their ids."""
        idle = {"description", "quicker"} | (set() if self.margin else {"margin"})
        return self.model_dump(mode="json", exclude=idle) | {"lr": self.rate}

    def overridden(self, changes: dict[str, Any]) -> "Recipe":
        """Another optimiser brings its own rate, unless a rate is given too."""
        if changes.get("optimizer", self.optimizer) != self.optimizer:
            changes = {"lr": None} | changes
        with blamed_on("The training options", Recipe):
            return Recipe.model_validate(self.model_dump() | changes)


def built_in(folder: Path) -> dict[str, Path]:
    return {file.stem: file for file in sorted(folder.glob("*.toml"))}


def read_toml(kind: str, name: str, folder: Path) -> dict[str, Any]:
    """A built-in file of `folder` by name, or the user's by path."""
    file = built_in(folder).get(name.lower(), Path(name))
    if not file.is_file():
        raise unknown(f"{kind} or file", name, built_in(folder))
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"The {kind} {file} is not UTF-8, as TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The {kind} {file} is not valid TOML: {error}") from None


RECIPES = Path(__file__).parent


def load_recipe(name: str) -> Recipe:
    with blamed_on(f"The recipe {name}", Recipe):
        return Recipe.model_validate(read_toml("recipe", name, RECIPES))
