"""The two ten-fold protocols of the posed-expression datasets."""

from collections.abc import Sequence

from fbpbench import Fold, Request, Sample, rotate_folds, shuffled

FOLDS = 10


def subject_folds(samples: Sequence[Sample], request: Request) -> list[Fold]:
    """`10-fold` deals out sorted subjects. `10-fold-random` deals out frames, and so leaks."""
    if request.protocol == "10-fold-random":
        ids = shuffled((sample.id for sample in samples), request.split_seed, "folds")
        return rotate_folds([ids[fold::FOLDS] for fold in range(FOLDS)], validate=True)
    position = {subject: at for at, subject in enumerate(sorted({str(sample.subject) for sample in samples}))}
    parts: list[list[str]] = [[] for _ in range(FOLDS)]
    for sample in samples:
        parts[position[str(sample.subject)] % FOLDS].append(sample.id)
    return rotate_folds(parts, validate=True)
