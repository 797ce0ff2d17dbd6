import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fbpbench
from fbpbench import InputError
from fbpbench.plugins.options import join_spec, split_spec
from support import TINY, fresh, imported_by, write

LOSS = """
import fbpbench

def build(task):
    return lambda outputs, batch, progress: {body}

@fbpbench.hookimpl
def fbpbench_losses():
    return [fbpbench.LossEntry("{name}", "Mine", build)]
"""
L1 = "(outputs.prediction - batch.target).abs().mean()"


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["list"], ["list", "models"]])
def test_help_and_list_import_nothing_heavy(arguments):
    modules = imported_by(*arguments)
    assert "typer" in modules
    assert not modules & {"torch", "numpy", "cv2"}


@pytest.mark.parametrize(
    ("option", "spec", "message"),
    [
        ("--model", "rex-incp", "No model 'rex-incp'. Did you mean 'rex-incep'?"),
        ("--model", "timm", "timm needs an option: timm:name="),
        ("--model", "timm:name=resnet5O", "No timm model 'resnet5O'. Did you mean"),
        ("--loss", "cross-entropy", "cross-entropy is for classification, but synthetic is a regression dataset"),
        ("--loss", "dyn-psl1:maxx=1", "Did you mean 'max'?"),
        ("--loss", "dyn-psl1:max=0,7", "must be a number such as 0.5, not '0,7'"),
        ("--loss", "dyn-psl1:max=nan", "must be a finite number"),
        ("--loss", "dyn-psl1:max=0.1", "must not exceed max"),
        ("--loss", "tukey:c=0", "must be at least"),
        ("--loss", "psl1:0.5", "name:key=value"),
        ("--loss", "psl1:alpha=1,alpha=2", "given twice"),
        ("--protocol", "6040", "Did you mean '60-40'?"),
        ("--recipe", "fats", "Did you mean 'fast'?"),
        ("--fold", "2", "There is no fold 2"),
        ("--epochs", "0", "epochs"),
        ("--optimizer", "lion", "'adagrad'"),
        ("--device", "gpu", "device"),
    ],
)
def test_mistakes_get_one_message(cli, option, spec, message):
    assert message in cli.refuses("run", *TINY, option, spec)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit('bye')", "bye"),
        ("import fbpbench\n@fbpbench.hookimpl\ndef fbpbench_models():\n    raise KeyError('oops')", "oops"),
        ("import fbpbench\n@fbpbench.hookimpl\ndef fbpbench_loss():\n    return []", "fbpbench_loss"),
        ("import fbpbench\n@fbpbench.hookimpl\ndef fbpbench_losses():\n    return ['x']", "list of LossEntry"),
        ("def fbpbench_losses():\n    return []", "no function marked with @fbpbench.hookimpl"),
        (LOSS.format(name="l1", body=L1), "taken by both fbpbench_plugins.losses (fbpbench) and bad.py"),
    ],
)
def test_a_broken_plugin_is_listed_and_the_rest_keep_working(cli, source, shown):
    write("bad.py", source)
    listing = cli("list", "--plugin", "bad.py").out
    assert shown in listing
    assert "dyn-psl1" in listing
    assert cli.json("run", *TINY, "--plugin", "bad.py")["name"].startswith("lenet + mse")


def test_a_broken_installed_plugin_is_listed(cli):
    write("site/bad-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: bad\nVersion: 1\n")
    write("site/bad-1.dist-info/entry_points.txt", "[fbpbench]\nbad = bad\n")
    write("site/bad.py", "import no_such_module")
    listing = fresh("list", PYTHONPATH=os.pathsep.join(["site", os.environ.get("PYTHONPATH", "")])).stdout
    assert "bad (bad): ModuleNotFoundError" in listing
    assert "rex-incep" in listing


def test_using_a_name_that_is_taken_twice_names_both(cli):
    write("mine.py", LOSS.format(name="l1", body=L1))
    assert "and mine.py" in cli.refuses("run", *TINY, "--loss", "l1", "--plugin", "mine.py")


def test_an_error_inside_a_plugin_keeps_its_traceback(cli):
    write("mine.py", LOSS.format(name="mine", body="open('no such file')"))
    done = fresh("run", *TINY, "--loss", "mine", "--plugin", "mine.py", status=1)
    assert 'mine.py", line 5' in done.stderr
    write("mine.py", "\n\nimport no_such_module")
    assert 'mine.py", line 3' in cli.refuses("run", *TINY, "--loss", "mine", "--plugin", "mine.py")


def test_editing_a_plugin_or_what_it_imports_is_a_new_run(cli):
    write("mine.py", "from helper import SCALE\nprint('noise')" + LOSS.format(name="mine", body=f"SCALE * {L1}"))

    def planned():
        write("suite.toml", '[[runs]]\ndataset = "synthetic:samples=40"\nmodel = "lenet"\nloss = "mine"')
        return fresh("sweep", "suite.toml", "--plugin", "mine.py", "--dry-run").stdout

    write("helper.py", "SCALE = 1")
    first = planned()
    assert planned() == first
    write("helper.py", "SCALE = 20")
    assert planned() != first

    before = cli.json("run", *TINY, "--loss", "mine", "--plugin", "mine.py")
    write("mine.py", Path("mine.py").read_text().replace(".abs()", ".square()"))
    after = cli.json("run", *TINY, "--loss", "mine", "--plugin", "mine.py")
    assert after["id"] != before["id"]
    assert after["metrics"] != before["metrics"]
    assert "--plugin mine.py" in after["command"]


def test_listing_and_scaffolding_from_python_see_a_workspaces_plugins(cli):
    write(
        "own.py",
        "import fbpbench\n@fbpbench.hookimpl\ndef fbpbench_losses():\n"
        "    return [fbpbench.LossEntry('own', '', 'a:b')]",
    )
    workspace = fbpbench.Workspace(plugins=["own.py"])
    assert "own" in [loss["name"] for loss in fbpbench.list_plugins(workspace=workspace)["losses"]]
    with pytest.raises(InputError, match="named own already"):
        fbpbench.new_plugin("own", "loss", workspace=workspace)


def test_a_model_cannot_ask_for_labels(cli):
    write(
        "peek.py",
        "import fbpbench\n@fbpbench.hookimpl\ndef fbpbench_models():\n"
        "    return [fbpbench.ModelEntry('peek', '', 'a:b', reads=['histogram'])]",
    )
    assert "labels are for the loss" in cli("list", "--plugin", "peek.py").out


keys = st.from_regex(r"[a-z][a-z0-9_]{0,5}", fullmatch=True)
values = st.text(st.characters(exclude_characters="=", exclude_categories=["C"]), max_size=12).map(str.strip)


@given(keys, st.dictionaries(keys, values, max_size=4))
def test_options_survive_being_written_and_read(name, options):
    assert split_spec(join_spec(name, options)) == (name, options)


@given(st.text(":=, ab-1", max_size=14))
def test_any_option_string_is_read_or_refused(text):
    try:
        name, options = split_spec(text)
    except InputError:
        return
    assert ":" not in name
    assert all(options.keys())
