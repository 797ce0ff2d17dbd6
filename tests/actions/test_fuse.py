from pathlib import Path

import numpy as np
import pytest

import fbpbench
import trees
from fbpbench.data.sampling import Sampling
from support import TINY, TINY_CLASSES, imported_by, predictions, rows_of, write

CLASSES = {"dataset": "synthetic-expressions:samples=1000"}
SCORES = {"dataset": "synthetic:samples=1000", "val_fraction": 0.4}
QUICK = "fuzzy-pso:iterations=150"


def made_up(name, guess, sampling, **options):
    """A member whose prediction for each validation and test sample is `guess(target)`."""
    workspace = fbpbench.Workspace()
    data = workspace.data(Sampling(**sampling))
    lines = [",".join(["id", "split", *(data.dataset.classes or ["prediction"])])]
    for split in ("val", "test"):
        for id in getattr(data.folds[1], split):
            lines.append(",".join([id, split, *map(str, np.atleast_1d(guess(data.samples[id].target)))]))
    return fbpbench.score(write(f"{name}.csv", "\n".join(lines)), **sampling, **options, workspace=workspace).id


def expert(own, random):
    """Reliable about its own class. About the others, it confidently says anything."""

    def guess(target):
        mine = random.uniform(0.55, 0.8) if target == own else random.uniform(0, 0.05)
        return np.insert((1 - mine) * random.dirichlet([0.1] * 4), own, mine)

    return guess


def test_fuzzy_pso_finds_each_classs_expert_where_the_majority_is_wrong(cli):
    random = np.random.default_rng(0)
    members = [made_up(f"expert-{own}", expert(own, random), CLASSES) for own in range(5)]
    runs = {name: cli.json("fuse", *members, "--fusion", name) for name in ("fuzzy-pso", "vote", "mean")}
    accuracy = {name: run["metrics"]["accuracy"] for name, run in runs.items()}
    assert accuracy["vote"] < 0.6
    assert accuracy["fuzzy-pso"] >= max(accuracy["vote"], accuracy["mean"]) + 0.10
    assert np.argmax(runs["fuzzy-pso"]["folds"][0]["fitted"]["densities"], axis=0).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("sampling", [CLASSES, SCORES])
def test_pruning_and_greedy_selection_drop_weak_and_redundant_members(cli, sampling):
    def noisy(seed, noise):
        random = np.random.default_rng(seed)
        if sampling is SCORES:
            return lambda target: target + noise * 0.4 * random.normal()
        return lambda target: np.exp(1.2 * np.eye(5)[target] / noise + random.normal(size=5))

    kinds = {"a": (1, 1), "a-twin": (1, 1), "b": (2, 1), "useless": (3, 30)}
    members = [made_up(name, noisy(*kind), sampling) for name, kind in kinds.items()]
    kept = cli.json("fuse", *members, "--fusion", QUICK + ",prune=true")["folds"][0]["fitted"]["kept"]
    assert (kept[0] + kept[1], kept[2], kept[3]) == (1, True, False)
    weights = cli.json("fuse", *members, "--fusion", "greedy")["folds"][0]["fitted"]["weights"]
    assert weights[3] < 0.25 <= min(weights[0] + weights[1], weights[2])


def test_the_mean_is_the_mean_and_is_shown_beside_its_members(cli):
    runs = [cli.json("run", *TINY, "--loss", loss) for loss in ("l1", "mse")]
    fused = cli.json("fuse", runs[0]["id"][:6], runs[1]["path"], "--fusion", "mean")
    one, other = map(predictions, runs)
    assert predictions(fused) == pytest.approx({id: (one[id] + other[id]) / 2 for id in one})
    assert fused["name"] == "mean of [lenet + l1; lenet + mse] (epochs=2)"
    assert fused["seconds"] >= sum(run["seconds"] for run in runs) - 0.002
    shown = cli("fuse", runs[1]["id"], runs[0]["id"]).out
    assert all(f"{run['metrics']['pc']:.4f}" in shown for run in (*runs, fused))
    assert fused["id"] in shown
    assert "torch" not in imported_by("fuse", runs[0]["id"], runs[1]["id"], "--force")


def test_the_majority_wins_a_vote_and_the_mean_breaks_a_tie(cli):
    says = [[0.9, 0.1, 0, 0, 0], [0.3, 0.4, 0.3, 0, 0], [0.3, 0.4, 0.3, 0, 0], [0, 0, 1, 0, 0]]
    members = [made_up(f"m{n}", lambda _, own=own: own, CLASSES) for n, own in enumerate(says)]
    for chosen, expected in ((members[:3], "happiness"), (members[2:], "neutral")):
        assert {row["prediction"] for row in rows_of(cli.json("fuse", *chosen, "--fusion", "vote"))} == {expected}


def test_a_fitted_fusion_is_seeded_and_never_sees_test_labels(cli):
    trees.scut("data/scut")

    def fused():
        members = [
            cli.json("run", "--model", f"geometric-{name}", "--val-fraction", 0.3)["id"] for name in ("linear", "svr")
        ]
        return cli.json("fuse", *members, "--fusion", QUICK)

    before, listed = fused(), Path("data/scut", trees.SPLIT, "test.txt")
    write(
        listed, "".join(f"{line.split()[0]} {1 + n / 10}\n" for n, line in enumerate(listed.read_text().splitlines()))
    )
    after = fused()
    assert after["metrics"] != before["metrics"]
    assert predictions(after) == predictions(before)


def test_under_tune_a_fitted_fusion_is_not_scored_on_what_it_fitted(cli):
    random, sampling = np.random.default_rng(0), {"dataset": "synthetic-expressions", "tune": True}
    members = [made_up(f"m{n}", lambda _: random.dirichlet(np.ones(5)), sampling) for n in range(6)]
    assert (
        cli.json("fuse", *members, "--fusion", QUICK)["metrics"]["accuracy"] < 0.33
    )  # Chance is 0.2; in-sample, 0.45.


def test_a_best_test_member_gives_its_last_epoch(cli):
    write("wild.toml", "epochs = 8\nlr = 0.02")
    options = ("run", *TINY[:4], "--recipe", "wild.toml")
    fused = [
        cli.json("fuse", *(cli.json(*options, "--seed", seed, "--select", select)["id"] for seed in (0, 1, 2)))
        for select in ("best-test", "last")
    ]
    assert fused[0]["selection"] == "last"
    assert predictions(fused[0]) == pytest.approx(predictions(fused[1]))


@pytest.mark.parametrize(
    ("other", "fusion", "message"),
    [
        (TINY_CLASSES, "mean", "different datasets"),
        (["--protocol", "5-fold"], "mean", "different protocols"),
        (["--dataset", "synthetic:samples=120,seed=1"], "mean", "different data"),
        (["--split-seed", 1], "mean", "different splits or labels"),
        (["--limit", 10], "mean", "--limit"),
        (["--tune"], "mean", "--tune"),
        (["--val-fraction", 0], "fuzzy-pso", "has none. Train all members with the same --val-fraction"),
        (["--val-fraction", 0.4], "greedy", "for other samples than the rest"),
        (["--seed", 1], "vote", "vote is for classification"),
        ([], "mean", "two or more runs, each named once"),
    ],
)
def test_members_that_do_not_fit_are_refused_with_the_cause(cli, other, fusion, message):
    members = [cli.json("run", *TINY, "--val-fraction", 0.2, *extra)["id"] for extra in ([], other)]
    assert message in cli.refuses("fuse", *members, "--fusion", fusion)


def test_different_class_lists_are_refused(cli):
    trees.ckplus("data/ck")
    members = [cli.json("run", *TINY, "--dataset", f"ckplus:classes={n}", "--fold", 1)["id"] for n in (7, 8)]
    assert "different class lists" in cli.refuses("fuse", *members)


def test_fusing_finds_the_data_where_the_members_had_it(cli):
    trees.scut("elsewhere")
    members = [
        cli.json("run", "--model", f"geometric-{name}", "--data-root", "elsewhere")["id"] for name in ("linear", "svr")
    ]
    assert cli.json("fuse", *members)["dataset"] == "scut-fbp5500"
