"""The options that choose samples, shared by every command that reads a dataset."""

from typing import Annotated

from pydantic import Field

from fbpbench.validation import Checked


class Sampling(Checked):
    dataset: str | None = None
    protocol: str | None = None
    val_fraction: Annotated[float, Field(ge=0, lt=1)] | None = None
    limit: Annotated[int, Field(ge=1)] | None = None
    split_seed: int = 0
    tune: bool = False

    @property
    def sampling(self) -> "Sampling":
        """These options alone, out of a spec that has more."""
        return Sampling(**self.model_dump(include=set(Sampling.model_fields)))
