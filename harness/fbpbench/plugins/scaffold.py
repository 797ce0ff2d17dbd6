"""Writing a new plugin package from the templates."""

import re
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from fbpbench.errors import InputError, unknown
from fbpbench.plugins.registry import KINDS, PLURALS, Registry

if TYPE_CHECKING:
    from fbpbench.actions.workspace import Workspace

TEMPLATES = Path(__file__).with_name("templates")
NAME = re.compile(r"[a-z0-9]+([_-][a-z0-9]+)*")


def new_plugin(name: str, kind: str, to: str | Path | None = None, *, workspace: "Workspace | None" = None) -> Path:
    """An installable package with a working example and a test, in the folder `to`; by default `./NAME`."""
    if kind not in KINDS:
        raise unknown("kind of plugin named", kind, KINDS)
    if not NAME.fullmatch(name):
        raise InputError(f"The name {name!r} may hold only lower-case letters and digits, joined by single '-' or '_'.")
    registry = workspace.registry if workspace else Registry()
    if any(entry.name == name for entry, _ in registry.entries(KINDS[kind])):
        raise InputError(f"There is a {kind} named {name} already. Choose another name.")
    folder = Path(to or name)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Choose a new one with --to.")
    package = f"fbpbench_{kind}_{name.replace('-', '_')}"
    values = {
        "name": name,
        "kind": kind,
        "plural": PLURALS[kind],
        "package": package,
        "project": package.replace("_", "-"),
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{package}/__init__.py": f"{kind}_entry.py",
        f"{package}/{kind}.py": f"{kind}.py",
        f"tests/test_{package}.py": "test.py",
    }
    for path, template in files.items():
        text = Template((TEMPLATES / f"{template}.txt").read_text("utf-8")).substitute(values)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder
