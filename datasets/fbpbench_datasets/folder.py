"""Images in one folder per class, with or without train, val and test above."""

from dataclasses import replace
from pathlib import Path

from fbpbench import SPLIT_SPELLINGS, Dataset, InputError, Request, Sample, examples, folded, is_photo, walk
from fbpbench_datasets.own_data import class_order, own_dataset


def load(request: Request, root: str) -> Dataset:
    home = next((path for path in (Path(root), request.root / root) if path.is_dir()), None)
    if home is None:
        raise InputError(f"No folder {root}, here or under {request.root}.")
    paths = [
        (folder.path / name).relative_to(home).parts for folder in walk(home) for name in folder.files if is_photo(name)
    ]
    if not paths:
        raise InputError(f"There are no images under {home}.")
    while len({parts[0] for parts in paths}) == 1 and min(map(len, paths)) > 2:  # An archive's own folder.
        home, paths = home / paths[0][0], [parts[1:] for parts in paths]
    split = any(parts[0].lower() in SPLIT_SPELLINGS for parts in paths)
    if stray := ["/".join(p) for p in paths if len(p) < 2 + split or (split and p[0].lower() not in SPLIT_SPELLINGS)]:
        layout = "train, val or test, and then a folder for its class" if split else "a folder for its class"
        raise InputError(f"Under {home}, each image belongs in {layout}. These are not: {examples(stray)}.")
    labels = {"/".join(parts): folded(parts[split]) for parts in paths}
    classes = class_order(set(labels.values()))
    samples = [Sample(id, home / id, classes.index(label)) for id, label in labels.items()]
    given = {"/".join(parts): SPLIT_SPELLINGS[parts[0].lower()] for parts in paths} if split else {}
    return replace(own_dataset(samples, given, request), classes=classes)
