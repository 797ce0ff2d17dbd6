"""The errors that users see as one message rather than a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """A mistake in the input. The message names the cause and the cure."""


@contextmanager
def explained_memory_errors() -> Iterator[None]:
    """torch reports a full device, and a full host too, as a RuntimeError."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        words = ("out of memory", "can't allocate memory", "not enough memory")
        if isinstance(error, RuntimeError) and not any(phrase in str(error) for phrase in words):
            raise
        raise InputError(
            "The device ran out of memory. Lower --batch-size or the input size, or use a --device with more."
        ) from None


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest ones that do."""
    choices = sorted(known)
    if near := get_close_matches(name.lower(), choices, n=3):
        hint = "Did you mean " + " or ".join(repr(choice) for choice in near) + "?"
    else:
        hint = f"Choose from: {', '.join(choices)}." if choices else "There are none."
    return InputError(f"No {kind} {name!r}. {hint}")


def examples(items: Iterable[object], most: int = 3) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
