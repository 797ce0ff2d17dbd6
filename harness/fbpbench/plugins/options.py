"""Options ride on a plugin's name: `dyn-psl1:max=0.7,min=0.3`."""

import math
import re
from collections.abc import Mapping

from fbpbench.contracts.entries import Entry, Option, Value
from fbpbench.errors import InputError, unknown

BOOLEANS = {"true": True, "yes": True, "on": True, "1": True} | dict.fromkeys(("false", "no", "off", "0"), False)


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """A name and its options, as text. A comma belongs to a value unless `key=` follows it."""
    name, _, rest = spec.partition(":")
    options: dict[str, str] = {}
    for pair in re.split(r",(?=\s*[\w-]+\s*=)", rest) if rest.strip() else ():
        key, equals, value = (part.strip() for part in pair.partition("="))
        key = key.lower().replace("-", "_")
        if not equals or not key:
            raise InputError(f"Cannot read {pair!r} in {spec!r}. Write options as name:key=value,key=value.")
        if key in options:
            raise InputError(f"The option {key!r} is given twice in {spec!r}.")
        options[key] = value
    return name.strip().lower(), options


def join_spec(name: str, options: Mapping[str, Value]) -> str:
    pairs = ",".join(f"{key}={spell(value)}" for key, value in sorted(options.items()))
    return f"{name}:{pairs}" if pairs else name


def spell(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def declared(entry: Entry) -> dict[str, Option]:
    return {key: option if isinstance(option, Option) else Option(option) for key, option in entry.options.items()}


def resolve_options(entry: Entry, given: Mapping[str, str]) -> dict[str, Value]:
    """Every option of the entry, typed, with defaults filled in."""
    options = declared(entry)
    for key in given:
        if key not in options:
            raise unknown(f"option of {entry.name} named", key, options)
    for key, option in options.items():
        if option.required and not given.get(key):
            raise InputError(f"{entry.name} needs an option: {entry.name}:{key}=... ({option.help})")
    return {
        key: _convert(f"{entry.name}:{key}", given[key], option) if key in given else option.default
        for key, option in options.items()
    }


def _convert(where: str, text: str, option: Option) -> Value:
    kind = type(option.default)
    try:
        value = BOOLEANS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number such as 0.5"}[kind]
        raise InputError(f"{where} must be {wanted}, not {text!r}.") from None
    if option.choices and value not in option.choices:
        raise InputError(f"{where} must be one of {', '.join(map(spell, option.choices))}, not {text!r}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{where} must be a finite number, not {text!r}.")
    if option.low is not None and float(value) < option.low:
        raise InputError(f"{where} must be at least {option.low}, not {text}.")
    if option.high is not None and float(value) > option.high:
        raise InputError(f"{where} must be at most {option.high}, not {text}.")
    return value
