"""Resolving a run's spec into its job, name and id. All that can be checked without torch is checked here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fbpbench.actions.lineage import matching_folds, refuse_seen
from fbpbench.actions.spec import NETWORK_ONLY, RECIPE_FLAGS, RunSpec, command_line
from fbpbench.actions.workspace import Workspace
from fbpbench.cache import file_digests
from fbpbench.contracts.entries import LossEntry, ModelEntry, TrainedEntry
from fbpbench.data.loading import Data
from fbpbench.errors import InputError
from fbpbench.files import digest, portable
from fbpbench.plugins.options import spell
from fbpbench.plugins.plugin import Plugin
from fbpbench.recipes import load_recipe
from fbpbench.results.record import ID_LENGTH, Header, Training
from fbpbench.results.store import WEIGHTS, Run
from fbpbench.training.job import Job
from fbpbench.training.preprocessing import crop_like
from fbpbench.training.weights import read_preprocessing

PIPELINE_VERSION = 1  # Raise it whenever a change to the core changes any prediction.


@dataclass(frozen=True)
class Plan:
    header: Header
    job: Job
    folder: Path
    folds: list[int]
    """Those asked for."""
    origins: dict[int, tuple[Run, int]]
    """Under `--init`: the run and fold that each fold starts from."""


def plan_run(spec: RunSpec, workspace: Workspace) -> Plan:
    init = workspace.find(spec.init) if spec.init else None
    model = workspace.registry.resolve(ModelEntry, _model_spec(spec, init))
    loss = workspace.registry.resolve(LossEntry, spec.loss) if spec.loss else None
    _check_combination(spec, model)
    data = workspace.data(spec.sampling, needs_val=spec.select == "best-val")
    folds = data.asked_folds(spec.fold)

    recipe, recipe_name, changes = None, None, {}
    if not model.entry.estimator:
        loss = loss or workspace.registry.resolve(LossEntry, workspace.default(LossEntry, data.dataset.task))
        recipe_name = spec.recipe or data.dataset.recipe
        base = load_recipe(recipe_name)
        given = spec.model_dump(include=set(RECIPE_FLAGS), exclude_none=True)
        recipe = base.overridden(given)
        if init and init.record.training and init.record.training.settings:  # The weights suit their own framing.
            theirs = init.record.training.settings
            recipe = recipe.overridden({"size": theirs.get("size"), "margin": theirs.get("margin", 0)})
        implied = base.overridden({"optimizer": recipe.optimizer}).settings() | {"optimizer": base.optimizer}
        changes = {key: given[key] for key in RECIPE_FLAGS if key in given and given[key] != implied[key]}
        recipe_name = portable(Path(recipe_name)) if Path(recipe_name).is_file() else recipe_name.lower()
    used: dict[str, Plugin[TrainedEntry]] = {"model": model, "loss": loss} if loss else {"model": model}
    for plugin in used.values():
        plugin.require_task(data.dataset.task, data.name)
        require_fields(plugin, data)

    origins = {fold: (init, matching_folds(init, data, fold)[0]) for fold in data.folds} if init else {}
    for fold, (source, source_fold) in origins.items():
        refuse_seen(source, [source_fold], data, fold)
    weights = {fold: source.file(source_fold, WEIGHTS) for fold, (source, source_fold) in origins.items()}
    crop = spec.crop or (crop_like(read_preprocessing(weights[1]), data) if init else data.dataset.crop)
    job = Job(
        data,
        model,
        loss,
        recipe,
        crop,
        spec.select,
        spec.seed,
        spec.device,
        spec.precision,
        spec.cuda_graph,
        weights,
    )

    training = Training(
        model=model.spec(),
        loss=loss.spec() if loss else None,
        options={
            role: plugin.options | {key: portable(path) for key, path in plugin.paths().items()}
            for role, plugin in used.items()
        },
        recipe=recipe_name,
        settings=recipe.settings() if recipe else None,
        crop=crop,
        precision=spec.precision,
        init=init.id if init else None,
        files=model.file_hashes(),
    )
    unusual: dict[str, Any] = changes | {
        "crop": crop if crop != data.dataset.crop else None,
        "val_fraction": data.sampling.val_fraction,
        "split_seed": spec.split_seed or None,
        "precision": spec.precision if spec.precision != "auto" else None,
        "init": training.init,
    }
    method = digest(
        PIPELINE_VERSION,
        data.identity,
        [plugin.identity() for plugin in used.values()],
        training.model_dump(include={"settings", "crop", "precision"}),
        file_digests(list(weights.values())),
        _detector(crop),
    )
    header = Header(
        id=digest(method, spec.seed, spec.select)[:ID_LENGTH],
        kind="run",
        name=_name(training, unusual, data),
        method=method[:ID_LENGTH],
        seeds=[spec.seed],
        selection=spec.select,
        command=_command(spec, training, unusual, data, workspace.plugin_flags(data.plugin, model, loss)),
        training=training,
    )
    return Plan(header, job, workspace.out / header.id, folds, origins)


def require_fields(plugin: Plugin[TrainedEntry], data: Data) -> None:
    samples = data.dataset.samples
    present = {
        "landmarks": 2 * sum(sample.landmarks is not None for sample in samples) > len(samples),
        "histogram": all(sample.histogram is not None for sample in samples),
        "attributes": any(sample.attributes for sample in samples),
    }
    for field in plugin.entry.reads:
        if not present.get(field):
            raise InputError(f"{plugin.entry.name} reads each sample's {field}, which this copy of {data.name} lacks.")


def _model_spec(spec: RunSpec, init: Run | None) -> str:
    if init and (init.record.kind != "run" or not init.record.training or not init.record.training.loss):
        raise InputError(f"--init needs a trained network, which {init} is not.")
    if model := spec.model or (init and init.record.training and init.record.training.model):
        return model
    raise InputError("Name a model with --model. `fbpbench list models` shows them.")


def _check_combination(spec: RunSpec, model: Plugin[ModelEntry]) -> None:
    if spec.tune and spec.select == "best-test":
        raise InputError("--tune never predicts the test split, so it cannot go with --select best-test.")
    given = [key for key in NETWORK_ONLY if getattr(spec, key) is not None] + ["select"] * (spec.select != "last")
    if model.entry.estimator and given:
        raise InputError(
            f"{model.entry.name} is an estimator, which fits itself. Leave out --{given[0].replace('_', '-')}."
        )


def _detector(crop: str) -> str | None:
    if crop != "detect":
        return None
    from fbpbench.data.detection import detector_digest

    return detector_digest()


def _name(training: Training, unusual: dict[str, Any], data: Data) -> str:
    notes = [training.recipe] if training.recipe not in (None, data.dataset.recipe) else []
    notes += [f"{key.replace('_', '-')}={spell(value)}" for key, value in unusual.items() if value is not None]
    name = f"{training.model} + {training.loss}" if training.loss else training.model
    return f"{name} ({', '.join(map(str, notes))})" if notes else name


def _command(spec: RunSpec, training: Training, unusual: dict[str, Any], data: Data, plugins: list[str]) -> str:
    options = training.model_dump(include={"model", "loss", "recipe"})
    options |= data.sampling.model_dump(include={"dataset", "protocol", "limit", "tune"})
    chosen = {"select": spec.select if spec.select != "last" else None, "seed": spec.seed or None}
    return command_line(["run", *plugins], options | unusual | chosen)
