import csv
import io
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

import trees
from support import TINY, TINY_CLASSES, imported_by, write

PAGE = Path("leaderboards/scut-fbp5500.md")


@pytest.fixture
def submit(cli):
    """Scores and publishes the true labels plus noise."""
    labels = {name: own.mean() for name, own in list(trees.scut("data/scut", 150).items())[90:]}

    def submit(name, noise, seed=0, draw=None):
        random = np.random.default_rng(seed if draw is None else draw)
        write("p.csv", "".join(f"{id},{label + noise * random.normal()}\n" for id, label in labels.items()))
        run = cli.json("score", "p.csv", "--name", name, "--seed", seed)
        cli("publish", run["id"])
        return run

    return submit


def files():
    return {file.name: file.read_bytes() for file in Path("leaderboards").glob("*.*")}


def test_seeds_are_one_row_and_each_row_has_a_verdict(cli, submit):
    good = [submit("good", 0.2, seed) for seed in range(3)]
    for seed in range(3):
        submit("bad", 1.5, seed)
    submit("close", 0.23, draw=9)
    (table,) = cli.json("leaderboard")["tables"]
    assert [(row["name"], row["seeds"], row["verdict"], row["only_these_runs"]) for row in table["rows"]] == [
        ("good", 3, "leader", False),
        ("close", 1, "tied", True),
        ("bad", 3, "worse", False),
    ]
    leader, values = table["rows"][0], [run["metrics"]["pc"] for run in good]
    assert (leader["metrics"]["pc"], leader["spread"]) == pytest.approx((np.mean(values), np.std(values, ddof=1)))
    assert leader["interval"][0] < min(values) < max(values) < leader["interval"][1]
    page = PAGE.read_text("utf-8")
    assert all(
        part in page for part in ("tied †", "MAE by subgroup", "Published figures", "0.9207", good[2]["command"])
    )


def test_rows_of_one_name_show_how_their_recipes_differ(cli):
    for rate in (0.001, 0.002):
        cli("run", *TINY[:4], "--recipe", write("mine.toml", f"epochs = 1\nlr = {rate}"))
    cli("run", *TINY)
    cli("leaderboard", "--results", "runs")
    rows = [line.split("|") for line in Path("leaderboards/synthetic.md").read_text("utf-8").splitlines()]
    recipes = {cells[11].strip() for cells in rows if len(cells) > 11 and "lenet" in cells[2]}
    assert recipes == {"mine.toml, lr=0.001", "mine.toml, lr=0.002", "tiny"}


def test_a_command_stands_with_the_commits_at_which_it_ran(cli):
    def git(*words):
        author = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
        return subprocess.check_output(["git", *author, *words], text=True)

    git("init", "-q")
    runs, commits = [], []
    for seed in range(2):
        git("commit", "--allow-empty", "-m", str(seed))
        commits.append(git("rev-parse", "--short=12", "HEAD").strip())
        runs.append(cli.json("run", *TINY, "--seed", seed)["id"])
    cli("fuse", *runs, "--fusion", "mean")
    cli("leaderboard", "--results", "runs")
    lines = Path("leaderboards/synthetic.md").read_text("utf-8").splitlines()
    shown = sorted(line.partition("Git commit: ")[2] for line in lines if line.startswith("Method: "))
    assert shown == ["", ", ".join(sorted(commits))]


def test_only_like_is_ranked_with_like(cli):
    for options in (
        [],
        ["--loss", "l1"],
        ["--limit", 10],
        ["--select", "best-test"],
        ["--protocol", "5-fold", "--fold", 1],
        ["--tune"],
    ):
        cli("run", *TINY, *options)
    tables = cli.json("leaderboard", "--results", "runs")["tables"]
    assert [(t["protocol"], t["selection"], t["official"], [row["seeds"] for row in t["rows"]]) for t in tables] == [
        ("60-40", "last", True, [1, 1]),
        ("60-40", "best-test", True, [1]),
        ("5-fold", "last", False, [1]),
        ("60-40", "last", False, [1]),
    ]
    assert "epoch chosen on test data" in Path("leaderboards/synthetic.md").read_text("utf-8")


def test_fusions_that_share_a_member_are_not_counted_as_seeds(cli):
    ids = [cli.json("run", *TINY, "--seed", seed)["id"] for seed in range(4)]
    for pair in (ids[:2], ids[2:], ids[1:3]):
        cli("fuse", *pair)
    rows = cli.json("leaderboard", "--results", "runs")["tables"][0]["rows"]
    assert sorted(row["seeds"] for row in rows) == [1, 2, 4]


def test_output_is_the_same_byte_for_byte_without_data_or_torch(cli):
    cli("publish", *(cli.json("run", *TINY, "--loss", loss)["id"] for loss in ("l1", "mse", "tukey")))
    cli("leaderboard")
    first = files()
    assert sorted(name[-8:] for name in first if name.endswith(".svg")) == ["ores.svg", "time.svg"]
    for name in first:
        Path("leaderboards", name).unlink()
    assert "torch" not in imported_by("leaderboard")
    assert files() == first


def test_check_fails_on_a_stale_page_and_writes_nothing(cli, submit):
    submit("one", 0.3)
    cli("leaderboard")
    assert cli.json("leaderboard", "--check")["unchecked"] == []
    before = files()
    submit("two", 0.4)
    assert "scut-fbp5500.md is stale" in cli("leaderboard", "--check", status=1).out
    assert files() == before


@pytest.mark.parametrize("with_data", [True, False])
@pytest.mark.parametrize("forgery", ["metric", "predictions", "resamples"])
def test_check_fails_on_a_record_that_disagrees_with_its_predictions(cli, submit, with_data, forgery):
    folder = Path("leaderboards/results", submit("one", 0.6)["id"])
    record = json.loads((folder / "record.json").read_text())
    if forgery == "metric":
        record["score"]["metrics"]["pc"] += 0.01
    elif forgery == "resamples":
        record["score"]["resamples"] = [0.99] * 1000
    else:
        write(
            folder / "fold-1/predictions.csv",
            (folder / "fold-1/predictions.csv").read_text().replace(",test,2", ",test,3"),
        )
    write(folder / "record.json", json.dumps(record))
    cli("leaderboard")
    if not with_data:
        shutil.rmtree("data")
    report = cli.json("leaderboard", "--check", status=1)
    assert len(report["problems"]) == 1
    assert bool(report["unchecked"]) != with_data


def test_a_consistent_forgery_is_caught_only_with_the_data(cli, submit):
    honest, better = (Path("leaderboards/results", submit(name, noise)["id"]) for name, noise in (("a", 1), ("b", 0.1)))
    record = json.loads((honest / "record.json").read_text())
    write(
        honest / "record.json",
        json.dumps(record | {"score": json.loads((better / "record.json").read_text())["score"]}),
    )
    cli("leaderboard")
    assert "disagree with predictions.csv" in cli("leaderboard", "--check", status=1).out
    assert "Could not recompute 2 record(s) on scut-fbp5500" in cli("leaderboard", "--check", "--data-root", "no").out


def test_names_stay_text_everywhere(cli, submit):
    name = "=1+1 | <script>x</script> [a](b) *c* `d` $e$ \\input{f} & 5% _g_ a_b #h\n# i"
    run, flat = submit(name, 0.3), name.replace("\n", " ")
    submit("other", 0.5)
    cli("publish", run["id"], "--author", "<img src=x>", "--plugin-source", "![](y)")
    cli("leaderboard")
    html = MarkdownIt("commonmark").enable("table").render(PAGE.read_text("utf-8"))
    page = ElementTree.fromstring(f"<page>{html}</page>")
    assert [cell.text for cell in page.find("table/tbody/tr")][:2] == ["1", flat]
    assert "Author: <img src=x>. Plugin: ![](y)" in "".join(page.itertext())
    assert not page.findall(".//script")
    (picture,) = Path("leaderboards").glob("*.svg")
    assert "<script>" in "".join(ElementTree.parse(picture).getroot().itertext())
    assert next(csv.DictReader(io.StringIO(cli("leaderboard", "--format", "csv").out)))["name"] == f"'{name}"
    assert r"\$e\$ \textbackslash{}input\{f\} \& 5\% \_g\_ a\_b \#h" in cli("leaderboard", "--format", "latex").out


def test_files_that_it_did_not_write_are_left_alone(cli, submit):
    submit("one", 0.3)
    write("leaderboards/notes.md", "Mine")
    write("README.md", "Mine")
    cli("leaderboard")
    assert "left alone" in cli.refuses("leaderboard", "--to", ".")
    assert Path("README.md").read_text() == Path("leaderboards/notes.md").read_text() == "Mine"


def test_ours_stands_beside_the_published_figure_of_the_same_thing(cli, real_scut):
    run = cli.json("run", "--model", "geometric-linear", "--data-root", real_scut)
    cli("leaderboard", "--results", "runs")
    (line,) = [line for line in PAGE.read_text("utf-8").splitlines() if "doi.org" in line and run["id"] in line]
    assert "linear regression" in line
    assert f"{run['name']}: last" in line
    assert f"{run['metrics']['pc']:.4f}" in line


def test_compare_pairs_two_results_and_counts_their_seeds(cli, submit):
    good, bad = submit("good", 0.2), submit("bad", 1.5, draw=5)
    result = cli.json("compare", good["id"], bad["id"])
    assert result["difference"] == pytest.approx(good["metrics"]["pc"] - bad["metrics"]["pc"])
    assert 0 < result["interval"][0] < result["difference"] < result["interval"][1]
    assert result["p_value"] < 0.001
    assert "for these runs only" in cli("compare", good["id"], bad["id"]).out
    for seed in (1, 2):
        submit("good", 0.2, seed)
        submit("bad", 1.5, seed)
    result = cli.json("compare", bad["id"], good["id"])
    assert (len(result["a"]["ids"]), result["only_these_runs"]) == (3, False)
    assert cli.json("compare", good["id"], good["id"])["p_value"] == 1


def test_compare_shows_what_differs_and_refuses_other_samples(cli):
    one, other, limited = (
        cli.json("run", *TINY, *options)["id"] for options in ([], ["--loss", "l1", "--lr", 0.01], ["--limit", 9])
    )
    assert cli.json("compare", one, other)["differs"] == {"loss": ["mse", "l1"], "lr": [0.001, 0.01]}
    assert "cannot be paired" in cli.refuses("compare", one, limited)


@pytest.mark.parametrize(
    ("options", "second"), [(TINY, "predicted-against-true.png"), (TINY_CLASSES, "confusion-matrix.png")]
)
def test_show_draws_the_plots_of_its_task(cli, options, second):
    cli("show", cli.json("run", *options)["id"], "--plots", "--to", "plots")
    assert {file.name for file in Path("plots").iterdir()} == {"learning-curves.png", second}
    assert all(np.asarray(Image.open(file)).std() > 10 for file in Path("plots").iterdir())
