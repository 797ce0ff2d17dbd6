"""Weights and checkpoints as safetensors, so that opening one can run no code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from fbpbench.files import written_aside
from fbpbench.messages import say
from fbpbench.training.step import Step


@dataclass
class State:
    """What a fold has reached, beside its weights and its optimiser."""

    history: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int | None = None
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    plain: dict[str, Tensor] = {}
    storages: set[int] = set()
    for name, tensor in tensors.items():  # safetensors refuses tied weights.
        storage = tensor.untyped_storage().data_ptr()
        plain[name] = (tensor.clone() if storage in storages else tensor).detach().cpu().contiguous()
        storages.add(storage)
    with written_aside(path) as aside:
        aside.touch()
        usual_mode = aside.stat().st_mode
        try:
            save_file(plain, aside, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from None
        aside.chmod(usual_mode)  # safetensors makes its files readable by their owner alone.


def save_checkpoint(path: Path, step: Step, state: State) -> None:
    tensors = {f"trained/{name}": tensor for name, tensor in step.trained.state_dict().items()}
    tensors |= {f"best/{name}": tensor for name, tensor in state.best_weights.items()}
    for name, parameter in step.trained.named_parameters():
        for slot, tensor in step.optimizer.state.get(parameter, {}).items():
            tensors[f"optimizer/{name}/{slot}"] = tensor
    facts = {"history": state.history, "best_epoch": state.best_epoch, "scaler": step.scaler.state_dict()}
    save_tensors(path, tensors, {"state": json.dumps(facts)})


def resume(path: Path, step: Step) -> State:
    """Restore `step` from the checkpoint, if there is a sound one."""
    if not path.exists():
        return State()
    parts: dict[str, dict[str, Tensor]] = {"trained": {}, "best": {}, "optimizer": {}}
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["state"])
            for key in file.keys():  # noqa: SIM118  (not a mapping)
                part, _, name = key.partition("/")
                parts[part][name] = file.get_tensor(key).clone()
        state, scaler = State(facts["history"], facts["best_epoch"], parts["best"]), facts["scaler"]
        if _shapes(parts["trained"]) != _shapes(step.trained.state_dict()):
            raise ValueError("It holds another model.")
    except (SafetensorError, KeyError, TypeError, ValueError):
        say(f"The checkpoint {path} is damaged, so this fold starts again.")
        return State()
    step.trained.load_state_dict(parts["trained"])
    if scaler:
        step.scaler.load_state_dict(scaler)
    parameters = dict(step.trained.named_parameters())
    for key, tensor in parts["optimizer"].items():
        name, _, slot = key.rpartition("/")
        parameter = parameters[name]
        if slot == "step":
            restored = tensor.to(parameter.device if step.optimizer.defaults["fused"] else "cpu")
        else:  # A fused kernel walks raw memory, so its state must lie channels-last like the parameter.
            restored = torch.empty_like(parameter).copy_(tensor)
        step.optimizer.state[parameter][slot] = restored
    return state


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
