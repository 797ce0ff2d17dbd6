"""The training loop: epochs, selection and checkpoints."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fbpbench.errors import InputError
from fbpbench.messages import duration, progress_bar, say
from fbpbench.training.augmentation import draw_transforms
from fbpbench.training.checkpoints import State, resume, save_checkpoint
from fbpbench.training.feed import Feed
from fbpbench.training.seeds import seed_everything
from fbpbench.training.step import Step

DIVERGED = 1e8  # Targets lie in 1..5, so no sane loss comes near it.
STEPS_BETWEEN_CHECKS = 50  # On a GPU, where reading the loss waits for the device.
TIMED_STEPS = (5, 9)  # After a CUDA graph's capture.
LONG_SECONDS = 3600
SECONDS_BETWEEN_CHECKPOINTS = 30  # On a GPU, where an epoch can take less time than its checkpoint.


def batch_sizes(samples: int, batch_size: int) -> list[int]:
    """A last batch of one joins the one before it, since batch normalisation cannot train on one value."""
    full, rest = divmod(samples, batch_size)
    if full and rest == 1:
        return [batch_size] * (full - 1) + [batch_size + 1]
    return [batch_size] * full + [rest] * bool(rest)


def train(
    step: Step,
    run_step: Callable[[Tensor, Tensor, Tensor], None],
    feed: Feed,
    watched: Mapping[str, Callable[[], float | None]],
    pick_by: str | None,
    checkpoint: Path,
    seed: tuple[int, int],
    folds_left: int,
) -> State:
    """Train to the last epoch. Each epoch logs `watched`, and the best by `pick_by` keeps its weights."""
    recipe, state = step.recipe, resume(checkpoint, step)
    sizes = batch_sizes(len(feed), recipe.batch_size)
    done, saved = len(state.history), time.perf_counter()
    if done:
        say(f"Resuming after epoch {done} of {recipe.epochs}.")
    with progress_bar("Training", recipe.epochs * len(sizes), done * len(sizes)) as advance:
        for epoch in range(done + 1, recipe.epochs + 1):
            seed_everything(*seed, epoch)
            steps_left = (folds_left * recipe.epochs - done) * len(sizes) if epoch == done + 1 else 0
            started = time.perf_counter()
            loss = _train_epoch(step, run_step, feed, sizes, epoch, advance, steps_left)
            row: dict[str, Any] = {
                "epoch": epoch,
                "loss": loss,
                "lr": step.schedule[epoch * len(sizes) - 1].item(),
            }
            train_seconds = time.perf_counter() - started
            if threshold := getattr(step.loss, "threshold", None):
                row["threshold"] = float(torch.as_tensor(threshold(step.progress)).detach())
            row |= {name: measure() for name, measure in watched.items()}
            shown = ", ".join(f"{name} {value:.4g}" for name, value in list(row.items())[1:] if value is not None)
            state.history.append(row | {"train_seconds": train_seconds, "seconds": time.perf_counter() - started})
            if pick_by and epoch == _best_epoch(state, pick_by):
                state.best_epoch = epoch
                state.best_weights = {name: t.to("cpu", copy=True) for name, t in step.network.state_dict().items()}
            if feed.device.type == "cpu" or time.perf_counter() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
                save_checkpoint(checkpoint, step, state)
                saved = time.perf_counter()
            say(f"Epoch {epoch}/{recipe.epochs}: {shown}, {len(feed) / train_seconds:.1f} images/s")
    return state


def _train_epoch(
    step: Step,
    run_step: Callable[[Tensor, Tensor, Tensor], None],
    feed: Feed,
    sizes: list[int],
    epoch: int,
    advance: Callable[[int], None],
    steps_left: int,
) -> float:
    step.start_epoch(epoch)
    order = torch.randperm(len(feed))
    transforms = draw_transforms(step.recipe, len(feed)).to(feed.device)
    batches = zip(
        *(t.split(sizes) for t in (order.to(feed.index_device), order.to(feed.device), transforms)),
        strict=True,
    )
    seen, marks = 0, []
    for number, (rows, index, transform) in enumerate(batches, 1):
        run_step(feed.images(rows), index, transform)
        seen += len(rows)
        timed = steps_left and number in TIMED_STEPS
        if timed or feed.device.type == "cpu" or number % STEPS_BETWEEN_CHECKS == 0:
            _mean_loss(step, seen, epoch)
        if timed:
            marks.append(time.perf_counter())
            if len(marks) == 2:
                _warn_if_long(step, (marks[1] - marks[0]) / (TIMED_STEPS[1] - TIMED_STEPS[0]) * steps_left)
        advance(1)
    return _mean_loss(step, seen, epoch)


def _mean_loss(step: Step, seen: int, epoch: int) -> float:
    loss = step.total.item() / seen
    if not math.isfinite(loss) or abs(loss) > DIVERGED:
        raise diverged(f"the loss became {loss:.3g} in epoch {epoch}")
    return loss


def diverged(how: str) -> InputError:
    return InputError(f"Training diverged: {how}. Try a lower --lr, or --precision fp32.")


def _warn_if_long(step: Step, seconds: float) -> None:
    if seconds > LONG_SECONDS:
        quicker = f" --recipe {step.recipe.quicker} is much quicker." if step.recipe.quicker else ""
        say(f"This run will take about {seconds / 3600:.1f} hours.{quicker} If stopped, the same command resumes it.")
    elif seconds > 60:
        say(f"This run will take about {duration(seconds)}.")


def _best_epoch(state: State, name: str) -> int:
    """The earliest of the best."""
    return int(max(state.history, key=lambda row: -math.inf if row[name] is None else row[name])["epoch"])
