"""Kills, full disks and rivals. Finished results survive, and the same commands then end as if nothing had happened."""

import random
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import forks
import trees
from forks import forked, together
from support import command, write

pytestmark = forks.needs_fork

RUN = ("run", "--model", "lenet", "--recipe", "tiny", "--epochs", 2, "--device", "cpu")
FINISHED = ("run", "--model", "geometric-linear")
STAGES = ("cache/crops", "checkpoint", "runs/", "members", "leaderboards/results")


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


def contents():
    """Every file's name, and the bytes of those that hold no timing."""
    return {
        file.as_posix(): file.read_bytes() if file.name.startswith(("predictions", "weights", "seen")) else None
        for folder in ("runs", "leaderboards", "cache/crops")
        for file in Path(folder).rglob("*")
        if file.is_file() and not file.name.endswith(".lock")
    }


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Beside a published result: crop, train, fuse and publish. Told once without a fault, for comparison."""
    home, unbroken = tmp_path_factory.mktemp("start"), tmp_path_factory.mktemp("unbroken")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FBPBENCH_CACHE", "cache")
        patch.chdir(home)
        trees.scut("data/scut", count=20, ratings=False)
        forked(FINISHED)
        (old,) = names_in("runs")
        forked(("publish", old))
        shutil.copytree(home, unbroken, dirs_exist_ok=True)
        patch.chdir(unbroken)
        forked(RUN)
        (new,) = names_in("runs") - {old}
        commands = [RUN, ("fuse", old, new), ("publish", old, new)]
        shutil.rmtree(Path("runs", new))
        shutil.rmtree("cache/crops")
        told = forked(*commands, prepare=forks.list_changes)
        assert told.status == 0, told.err
        changes = [line for line in told.err.splitlines() if line.startswith("Changing")]
        return SimpleNamespace(home=home, old=old, commands=commands, changes=changes, ending=contents())


@pytest.fixture
def begun(story, cli, monkeypatch):
    monkeypatch.setenv("FBPBENCH_CACHE", "cache")
    shutil.copytree(story.home, ".", dirs_exist_ok=True)
    return story


def ends_well(story, cli):
    assert "already finished" in cli(*FINISHED).err
    cli("show", f"leaderboards/results/{story.old}")
    assert not any("error" in run for run in cli.json("list", "runs")["runs"])
    again = forked(*story.commands)
    assert again.status == 0, again.err
    assert contents() == story.ending


@pytest.mark.parametrize(
    ("name", "draw"), [*(("SIGKILL", n) for n in range(20)), ("SIGTERM", 20), ("SIGINT", 21), ("SIGINT", 24)]
)
def test_a_signal_at_a_random_moment(begun, cli, name, draw):
    """The moment is a change to a file, drawn from each stage in turn."""
    moments = [number for number, change in enumerate(begun.changes) if STAGES[draw % len(STAGES)] in change]
    stopped = forked(
        *begun.commands, prepare=partial(forks.signal_at_change, name, random.Random(draw).choice(moments))
    )
    assert stopped.status == (130 if name == "SIGINT" else -getattr(signal, name))
    assert "Traceback" not in stopped.err
    ends_well(begun, cli)


@pytest.mark.parametrize("size", [50_000, 300_000], ids=["crops", "checkpoint"])
def test_a_kill_halfway_through_a_file(begun, cli, size):
    assert forked(*begun.commands, prepare=partial(forks.limit_files, size, fatal=True)).status == -signal.SIGXFSZ
    ends_well(begun, cli)


@pytest.mark.parametrize(("done", "size"), [(0, 0), (0, 300_000), (1, 100), (2, 100)])
def test_a_full_disk(begun, cli, done, size):
    forked(*begun.commands[:done])
    full = partial(forks.limit_files, size)
    stopped = forked(*begun.commands[done:], prepare=full)
    assert (stopped.status, stopped.err.count("Error: ")) == (2, 1), stopped.err
    assert "Finished results are safe" in stopped.err
    assert forked(FINISHED, prepare=full).status == 0
    ends_well(begun, cli)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_the_output():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command("list", "recipes"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr


def test_a_killed_leaderboard_leaves_nothing_once_it_is_repeated(begun, cli):
    cli("leaderboard", "--to", "first")  # On a new machine, matplotlib writes its font cache.
    assert forked(["leaderboard"], prepare=partial(forks.limit_files, 0, fatal=True)).status == -signal.SIGXFSZ
    assert any(Path("leaderboards").glob(".part-*"))
    cli("leaderboard")
    assert not any(Path("leaderboards").glob(".part-*"))


def test_read_only_data_is_enough(begun):
    assert forked(*begun.commands, prepare=partial(forks.read_only, "data")).status == 0
    assert contents() == begun.ending


def test_a_read_only_store_and_cache_give_what_is_finished_and_refuse_the_rest(begun):
    forked(*begun.commands)
    frozen = partial(forks.read_only, ".")
    assert forked(*begun.commands[:2], prepare=frozen).status == 0
    refused = forked((*RUN, "--seed", 1), prepare=frozen)
    assert (refused.status, "Read-only file system" in refused.err) == (2, True)
    elsewhere = forked((*RUN, "--out", "elsewhere"), prepare=partial(forks.read_only, "cache"))
    assert elsewhere.status == 0, elsewhere.err


def test_two_processes_on_one_story_do_its_work_once(begun):
    both = together([begun.commands] * 2)
    assert [one.status for one in both] == [0, 0], both
    assert sum(one.err.count("Epoch 1/") for one in both) == 1
    assert contents() == begun.ending


def test_two_runs_on_one_cache_build_it_once(begun):
    both = together([[RUN], [(*RUN, "--seed", 1)]], forks.list_changes)
    assert [one.status for one in both] == [0, 0], both
    assert sum("cache/crops/.part" in one.err for one in both) == 1
    assert all(begun.ending[name] == held for name, held in contents().items() if name in begun.ending)


def test_a_killed_download_leaves_nothing_once_it_is_repeated(cli):
    trees.scut("source/scut", count=10, ratings=False)
    download = ("data", "download", "scut-fbp5500", "--archive", shutil.make_archive("scut", "zip", "source"))
    write("data/notes.txt", "Mine")
    assert forked(download, prepare=partial(forks.signal_at_change, "SIGKILL", 15)).status == -signal.SIGKILL
    assert "Cannot find" in cli.refuses("data", "check", "scut-fbp5500")
    cli(*download)
    assert names_in("data") == {"notes.txt", "scut-fbp5500"}
