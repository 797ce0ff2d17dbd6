"""The checks of estimators and fusions, which both fit named arrays and then predict from them."""

import json
from collections.abc import Callable, Iterator

import numpy as np

from fbpbench.arrays import Array, Arrays
from fbpbench.checks.trial import Finding, alike, attempt, expect, made_up_preprocessing, made_up_samples
from fbpbench.contracts.entries import FusionEntry, ModelEntry
from fbpbench.contracts.model import Inputs
from fbpbench.contracts.task import Task, TaskKind
from fbpbench.plugins.plugin import Plugin
from fbpbench.plugins.returns import checked_arrays, checked_fusion, checked_predictions
from fbpbench.training.estimators import build_estimator, embed
from fbpbench.training.seeds import seed_everything

SAMPLES, MEMBERS = 24, 3

# Building a plugin gives a function that fits it, and one that predicts the first so many samples.
Built = tuple[Callable[[], object], Callable[[int, Arrays], object]]


def check_estimator(plugin: Plugin[ModelEntry], kind: TaskKind) -> Iterator[Finding]:
    preprocessing = made_up_preprocessing(kind)

    def build() -> Built:
        estimator = build_estimator(plugin, preprocessing.task)
        samples = made_up_samples(preprocessing.task, SAMPLES, estimator.size or 8)
        features = np.array([sample.image for sample in samples])
        if estimator.embed is not None:
            features = embed(estimator, features, np.arange(SAMPLES), "cpu", "fp32")

        def inputs(count: int) -> Inputs:
            fields = preprocessing.fields(samples[:count], plugin.entry.reads)
            return Inputs(features[:count] if estimator.size else None, **fields)

        def fit() -> object:
            return estimator.fit(inputs(SAMPLES), np.array([sample.target for sample in samples]))

        def predict(count: int, fitted: Arrays) -> object:
            return estimator.predict(inputs(count), fitted)

        return fit, predict

    return _check(build, preprocessing.task)


def check_fusion(plugin: Plugin[FusionEntry], kind: TaskKind) -> Iterator[Finding]:
    full, random = made_up_preprocessing(kind).task, np.random.RandomState(0)
    task = Task(kind, full.classes)
    labels = np.array([sample.target for sample in made_up_samples(task, SAMPLES, 8)])
    noise = random.dirichlet(np.ones(task.outputs), (MEMBERS, SAMPLES))
    predictions = noise if task.classes else labels + random.normal(0, 0.5, (MEMBERS, SAMPLES))

    def build() -> Built:
        fusion = checked_fusion(plugin.build(task))

        def fit() -> object:
            return fusion.fit(predictions.copy(), labels.copy()) if fusion.fit else {}

        def predict(count: int, fitted: Arrays) -> object:
            return fusion.apply(predictions[:, :count].copy(), fitted)

        return fit, predict

    return _check(build, task)


def _check(build: Callable[[], Built], task: Task) -> Iterator[Finding]:
    def predict(count: int = SAMPLES, stored: bool = False) -> Array:
        seed_everything(0)
        fit, apply = build()
        fitted = checked_arrays(fit(), "fit")
        if stored:
            seed_everything(0)
            apply = build()[1]
            fitted = {name: np.array(json.loads(json.dumps(array.tolist()))) for name, array in fitted.items()}
        return checked_predictions(apply(count, fitted), count, task)

    first: list[Array] = []
    yield (shapes := attempt("shapes", lambda: first.append(predict())))
    if shapes.problem:
        return
    alone = "A sample's prediction depends on the others that it is predicted with. Compute statistics in fit."
    unseeded = "Two fits under one seed differ. Seed your generator, or draw from NumPy's global one."
    unsaved = "A fresh copy predicts differently from the stored arrays. Return all state from fit."
    yield attempt("a batch of one", lambda: expect(alike(predict(1), first[0][:1]), alone))
    yield attempt("repeats under a seed", lambda: expect(alike(predict(), first[0]), unseeded))
    yield attempt("saves and loads", lambda: expect(alike(predict(stored=True), first[0]), unsaved))
