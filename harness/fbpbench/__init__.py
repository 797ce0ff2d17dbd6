"""A benchmark harness for facial beauty prediction and expression recognition.

This module is the whole public API. Names that need NumPy or torch are imported on first use, so that a
plugin's entries can be listed without either.
"""

import importlib
from typing import TYPE_CHECKING, Any

from fbpbench.contracts.dataset import Dataset, Fold, Official, Request, Sample
from fbpbench.contracts.entries import DatasetEntry, Download, FusionEntry, LossEntry, ModelEntry, Option
from fbpbench.contracts.fusion import Fusion
from fbpbench.contracts.loss import Batch, Loss, Outputs, Progress
from fbpbench.contracts.model import Estimator, Inputs, Model
from fbpbench.contracts.task import Task
from fbpbench.errors import InputError, examples, unknown
from fbpbench.hookspecs import hookimpl

if TYPE_CHECKING:
    from fbpbench.actions.compare import compare
    from fbpbench.actions.download import download_data
    from fbpbench.actions.evaluate import evaluate
    from fbpbench.actions.fuse import fuse
    from fbpbench.actions.inspect_data import check_data, preview_data, splits
    from fbpbench.actions.leaderboard import leaderboard
    from fbpbench.actions.listing import list_plugins, list_runs
    from fbpbench.actions.plots import plot_run
    from fbpbench.actions.predict import load, predict
    from fbpbench.actions.publish import publish
    from fbpbench.actions.run import run
    from fbpbench.actions.score import score
    from fbpbench.actions.workspace import Workspace
    from fbpbench.arrays import Array, Arrays
    from fbpbench.cache import cached
    from fbpbench.checks.check import check_plugin
    from fbpbench.data.folds import deal, hold_out, rotate_folds, seeded_folds, shuffled
    from fbpbench.data.locate import DataNotFound, Folder, find_folder, find_folders, is_image, is_photo, walk
    from fbpbench.data.spellings import EXPRESSION_SPELLINGS, SPLIT_SPELLINGS
    from fbpbench.data.tables import Table, folded, read_table
    from fbpbench.plugins.scaffold import new_plugin
    from fbpbench.results.store import Run
    from fbpbench.sweeps.sweep import demo, sweep

_LAZY = {
    "actions.compare": ("compare",),
    "actions.download": ("download_data",),
    "actions.evaluate": ("evaluate",),
    "actions.fuse": ("fuse",),
    "actions.inspect_data": ("check_data", "preview_data", "splits"),
    "actions.leaderboard": ("leaderboard",),
    "actions.listing": ("list_plugins", "list_runs"),
    "checks.check": ("check_plugin",),
    "plugins.scaffold": ("new_plugin",),
    "actions.predict": ("load", "predict"),
    "actions.plots": ("plot_run",),
    "actions.publish": ("publish",),
    "actions.run": ("run",),
    "actions.score": ("score",),
    "actions.workspace": ("Workspace",),
    "arrays": ("Array", "Arrays"),
    "cache": ("cached",),
    "data.folds": ("deal", "hold_out", "rotate_folds", "seeded_folds", "shuffled"),
    "data.locate": ("DataNotFound", "Folder", "find_folder", "find_folders", "is_image", "is_photo", "walk"),
    "data.spellings": ("EXPRESSION_SPELLINGS", "SPLIT_SPELLINGS"),
    "data.tables": ("Table", "folded", "read_table"),
    "results.store": ("Run",),
    "sweeps.sweep": ("demo", "sweep"),
}

__all__ = [
    "EXPRESSION_SPELLINGS",
    "SPLIT_SPELLINGS",
    "Array",
    "Arrays",
    "Batch",
    "DataNotFound",
    "Dataset",
    "DatasetEntry",
    "Download",
    "Estimator",
    "Fold",
    "Folder",
    "Fusion",
    "FusionEntry",
    "InputError",
    "Inputs",
    "Loss",
    "LossEntry",
    "Model",
    "ModelEntry",
    "Official",
    "Option",
    "Outputs",
    "Progress",
    "Request",
    "Run",
    "Sample",
    "Table",
    "Task",
    "Workspace",
    "cached",
    "check_data",
    "check_plugin",
    "compare",
    "deal",
    "demo",
    "download_data",
    "evaluate",
    "examples",
    "find_folder",
    "find_folders",
    "folded",
    "fuse",
    "hold_out",
    "hookimpl",
    "is_image",
    "is_photo",
    "leaderboard",
    "list_plugins",
    "list_runs",
    "load",
    "new_plugin",
    "plot_run",
    "predict",
    "preview_data",
    "publish",
    "read_table",
    "rotate_folds",
    "run",
    "score",
    "seeded_folds",
    "shuffled",
    "splits",
    "sweep",
    "unknown",
    "walk",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(importlib.import_module(f"fbpbench.{module}"), name)
    raise AttributeError(f"module 'fbpbench' has no attribute {name!r}")
