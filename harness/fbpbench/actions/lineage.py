"""Which images a trained run has seen, so that it is never tested on them."""

from collections.abc import Sequence

from fbpbench.data.loading import Data
from fbpbench.errors import InputError, examples
from fbpbench.files import digest
from fbpbench.results.store import SEEN, Run


def marks(data: Data, id: str) -> list[str]:
    """An image is known by its content and, in a public dataset, by its name, which survives re-encoding."""
    named = not (data.dataset.private or data.dataset.generated)
    return [data.image_hashes[id][:16], *([digest(data.name, id)[:16]] if named else [])]


def seen_in_fold(data: Data, fold: int) -> set[str]:
    """Validation samples count, since epochs and fusions are fitted on them."""
    splits = data.folds[fold]
    ids = splits.train if data.sampling.tune else (*splits.train, *splits.val)
    return {mark for id in ids for mark in marks(data, id)}


def seen_by(run: Run, folds: Sequence[int]) -> set[str]:
    if run.record.kind == "fusion":
        return {mark for member in run.members() for mark in seen_by(member, folds)}
    if run.record.kind != "run":
        raise InputError(f"{run} holds predictions only, and no trained model.")
    return {mark for fold in folds for mark in run.file(fold, SEEN).read_text("ascii", "replace").split()}


def matching_folds(run: Run, data: Data, fold: int) -> list[int]:
    """The run's folds that serve a fold of `data`: its own under the same protocol, otherwise all."""
    same = (run.record.images, run.record.protocol) == (data.images_digest, data.protocol)
    return [fold] if same and fold in run.fold_numbers else run.fold_numbers


def refuse_seen(run: Run, folds: Sequence[int], data: Data, fold: int) -> None:
    seen = seen_by(run, folds)
    if leaked := [id for id in data.scored_ids(fold) if not seen.isdisjoint(marks(data, id))]:
        raise InputError(
            f"Run {run} was trained on {len(leaked)} of the {data.scored} images of {data.name}, fold {fold} "
            f"({examples(leaked)}), so the score would be too good. Use a run or a protocol without that overlap."
        )
