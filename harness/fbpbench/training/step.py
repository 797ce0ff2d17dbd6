"""One training step. It never waits for the device, and all that changes between steps is a tensor."""

from typing import Any

import torch
from torch import Tensor, nn

from fbpbench.contracts.loss import Batch, Loss, Progress
from fbpbench.errors import InputError
from fbpbench.recipes import Recipe
from fbpbench.training.augmentation import augment
from fbpbench.training.feed import take, to_unit
from fbpbench.training.network import Network
from fbpbench.training.optimizers import make_optimizer, schedule


def checked_loss(value: object) -> Tensor:
    if not isinstance(value, Tensor) or value.numel() != 1:
        raise InputError("A loss must return one number, as a tensor. End it with .mean().")
    if not value.requires_grad:
        raise InputError("The loss has no gradient. Compute it from the outputs, without detach(), item() or NumPy.")
    return value.squeeze()


class Step:
    def __init__(
        self,
        network: Network,
        loss: Loss,
        recipe: Recipe,
        steps_per_epoch: int,
        fields: dict[str, Any],
        labels: dict[str, Any],
        capturable: bool = False,
    ) -> None:
        """`fields` go to the model and `labels` to the loss. Both hold a row for each training sample."""
        device = network.hardware.device
        self.network, self.loss, self.recipe, self.fields, self.labels = network, loss, recipe, fields, labels
        self.trained = nn.ModuleDict({"network": network})
        if isinstance(loss, nn.Module):
            self.trained["loss"] = loss.to(device)
        self.optimizer, self._rates, self._factors = make_optimizer(
            self.trained.parameters(), network.model.groups, recipe, device, capturable
        )
        self.scaler = torch.GradScaler(device.type, enabled=network.hardware.precision == "fp16")
        self.schedule = schedule(recipe, steps_per_epoch).to(device)
        self.position = torch.zeros(1, dtype=torch.int64, device=device)
        self.progress = Progress(torch.ones((), device=device), recipe.epochs, torch.zeros((), device=device))
        self.total = torch.zeros((), device=device)
        """The loss, summed over the epoch's samples so far."""

    def start_epoch(self, epoch: int) -> None:
        self.trained.train()
        self.progress.epoch.fill_(epoch)
        self.position.fill_((epoch - 1) * len(self.schedule) // self.recipe.epochs)
        self.total.zero_()

    def __call__(self, images: Tensor, index: Tensor, transforms: Tensor) -> None:
        self._rates.copy_(self._factors * self.schedule[self.position])
        self.progress.fraction.copy_(self.position.squeeze() / len(self.schedule))
        outputs = self.network.outputs(augment(to_unit(images), transforms, self.recipe), take(self.fields, index))
        value = checked_loss(self.loss(outputs, Batch(**take(self.labels, index)), self.progress))
        self.optimizer.zero_grad()
        self.network.backward(self.scaler.scale(value))
        if self.recipe.clip:
            self.scaler.unscale_(self.optimizer)
            trained = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
            nn.utils.clip_grad_norm_(trained, self.recipe.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.total += value.detach() * len(index)
        self.position += 1
