"""Run folders that are damaged, or that come from someone who means harm."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import trees
from support import ROOT, Stream, predictions, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links and named pipes")

DATA = ("--dataset", "synthetic:samples=40")
QUICK = ("run", *DATA, "--model", "geometric-linear")


@pytest.fixture
def fused(cli):
    members = [cli.json(*QUICK, "--seed", seed)["id"] for seed in (0, 1)]
    return members, cli.json("fuse", *members)


def move_outside(path):
    """Leave a link in its place."""
    shutil.move(path, "outside")
    Path(path).symlink_to(Path("outside").absolute())


def stamps():
    return {path: path.stat().st_mtime_ns for path in [Path("outside"), *Path("outside").rglob("*")]}


@pytest.mark.parametrize("kind", ["run", "fuse", "carry", "publish"])
def test_nothing_is_written_through_a_link(cli, fused, kind):
    members, fusion = fused
    cli("publish", fusion["id"])
    link, command = {
        "run": (f"runs/{members[0]}/fold-1", QUICK),
        "fuse": (f"{fusion['path']}/fold-1", ("fuse", *members)),
        "carry": (f"{fusion['path']}/members", ("fuse", *members)),
        "publish": (f"leaderboards/results/{fusion['id']}/fold-1", ("publish", fusion["id"])),
    }[kind]
    move_outside(link)
    before = stamps()
    assert "outside the run's folder" in cli.refuses(*command, "--force")
    assert stamps() == before


@pytest.mark.parametrize("name", ["record.json", "submission.json"])
def test_a_submitted_file_must_be_a_plain_one_in_its_folder(cli, name):
    run = cli.json(*QUICK)["id"]
    cli("publish", run, "--author", "Someone")
    file = Path("leaderboards/results", run, name)
    move_outside(file)
    assert "outside the run's folder" in cli.refuses("leaderboard")
    file.unlink()
    os.mkfifo(file)  # Reading it would never end.
    assert "not a plain file" in cli.refuses("leaderboard")


def test_a_fusion_cannot_be_its_own_member(cli, fused):
    _, fusion = fused
    record = Path(fusion["path"], "record.json")
    fields = json.loads(record.read_text())
    fields["members"][0]["id"] = fusion["id"]
    write(record, json.dumps(fields))
    shutil.rmtree(Path(fusion["path"], "members"))
    Path(fusion["path"], "members").symlink_to("..")
    assert "outside the run's folder" in cli.refuses("evaluate", fusion["id"], *DATA)


def test_terminal_escapes_in_a_record_reach_no_terminal(cli, monkeypatch):
    monkeypatch.setattr(Stream, "isatty", lambda stream: True)
    shutil.copytree(ROOT / "tests/fixtures/format-1", "runs")
    (folder,) = Path("runs").iterdir()
    fields = json.loads((folder / "record.json").read_text())
    for key in ("name", "protocol", "command"):
        fields[key] += "\x1b[2J"
    fields["sampling"]["dataset"] += "\x1b[2J"
    write(folder / "record.json", json.dumps(fields))
    other = cli.json(*QUICK)["id"]
    for command in [
        ("show", folder, "--plots"),
        ("list", "runs"),
        ("compare", folder, other),
        ("evaluate", folder, *DATA),
        ("leaderboard", "--results", "runs"),
        ("leaderboard", "--results", "runs", "--format", "csv"),
        ("leaderboard", "--results", "runs", "--format", "latex"),
    ]:
        result = cli(*command)
        assert "[2J" in result.out + result.err or "{[}2J" in result.out, command
        assert "\x1b[2J" not in result.out + result.err, command


def test_an_odd_but_valid_record_is_shown_and_fused(cli, fused):
    members, _ = fused
    record = Path("runs", members[0], "record.json")
    fields = json.loads(record.read_text())
    fields["score"]["subgroups"]["nobody"] = {}
    fields["folds"][0]["seconds"] = 99  # A fusion takes its slowest member's machine.
    fields["folds"][0]["machine"]["hardware"] = "half a character: \ud800"
    write(record, json.dumps(fields))
    assert "half a character" in cli("show", members[0]).out
    assert cli.json("fuse", *members, "--force")["seconds"] > 99


def test_postscript_named_as_a_photo_is_not_run(cli):
    """Pillow would hand it to Ghostscript."""
    write("own/r.csv", "".join(f"{name},{score}\n" for name, score in trees.photos("own").items()))
    write("own/face 03.png", "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n{} loop\n%%EOF\n")
    assert "not in a known format" in cli.refuses("data", "preview", "table:file=own/r.csv")


def test_truncated_predictions_are_named_and_the_runs_command_mends_them(cli, fused):
    members, fusion = fused
    os.truncate(f"runs/{members[0]}/fold-1/predictions.csv", 40)
    assert "repeat: fbpbench run" in cli.refuses("publish", members[0])
    cli(*QUICK)
    assert predictions(cli.json("fuse", *members, "--force")) == predictions(fusion)


def test_fusing_again_mends_a_carried_member(cli, fused):
    members, fusion = fused
    carried = Path(fusion["path"], "members", members[0], "fold-1/weights.safetensors")
    carried.unlink()
    write(carried, "half")
    assert "damaged" in cli.refuses("evaluate", fusion["id"], *DATA)
    cli("fuse", *members, "--force")
    assert predictions(cli.json("evaluate", fusion["id"], *DATA)) == pytest.approx(predictions(fusion))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_commit_is_read_without_running_the_repositorys_programs(cli):
    def git(*arguments):
        named = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(named, check=True, capture_output=True, text=True).stdout.strip()

    git("init")
    git("add", write("notes.txt", "x"))
    git("commit", "-m", "Start")
    commit = git("rev-parse", "HEAD")
    git("config", "core.fsmonitor", "touch sprung #")
    assert cli.json(*QUICK)["folds"][0]["machine"]["git_commit"] == commit
    assert not Path("sprung").exists()
