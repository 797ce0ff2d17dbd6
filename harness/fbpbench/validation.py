"""Checked plain data: recipes, suites and records refuse unknown fields and wrong values."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from fbpbench.errors import InputError

ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


@contextmanager
def blamed_on(source: str, model: type[Checked]) -> Iterator[None]:
    """Turn a failed validation of `model` into one message about `source`."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"])
        problem = f"{field}: {first['msg']}".removeprefix(": ")
        if first["type"] == "extra_forbidden":
            near = get_close_matches(field, model.model_fields, n=1)
            problem = f"unknown field {field!r}" + (f"; did you mean {near[0]!r}?" if near else "")
        raise InputError(f"{source}: {problem}") from None
