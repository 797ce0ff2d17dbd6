"""What the `table` and `folder` datasets share: folds, given or drawn, and the order of classes."""

from collections.abc import Mapping, Sequence

from fbpbench import Dataset, Fold, InputError, Request, Sample, hold_out, rotate_folds, seeded_folds


def own_dataset(samples: Sequence[Sample], given: Mapping[str, str], request: Request) -> Dataset:
    """`given` holds each sample's split, or its fold's number. It is empty if the data names neither."""
    protocol, seed, notes = request.protocol, request.split_seed, []
    if protocol == "auto":
        protocol = "given" if given else "5-fold"
    if protocol == "80-20":
        train, test = hold_out(samples, 0.2, seed)
        folds = [Fold(train=train, test=test)]
    elif protocol.endswith("-fold"):
        folds = seeded_folds(samples, int(protocol.removesuffix("-fold")), seed)
    elif not given:
        raise InputError(f"The protocol {protocol} needs the data to name its splits. Use 5-fold, 10-fold or 80-20.")
    else:
        parts: dict[str, list[str]] = {}
        for id, split in given.items():
            parts.setdefault(split, []).append(id)
        if all(map(str.isdecimal, parts)):
            folds = rotate_folds([parts[number] for number in sorted(parts, key=int)], validate=False)
        else:
            if "test" not in parts and "val" in parts:
                parts["test"] = parts.pop("val")
                notes.append("The data has no test split, so its validation split is tested on.")
            folds = [Fold(train=parts.get("train", []), val=parts.get("val", []), test=parts.get("test", []))]
    return Dataset(samples, folds, protocol=protocol, leaky=protocol == "given-leaky", private=True, notes=notes)


def class_order(names: set[str]) -> list[str]:
    return sorted(names, key=lambda name: (int(name) if name.isdecimal() else 0, name))
