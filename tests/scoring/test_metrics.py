import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import trees
from support import write


def scored(cli, values, *options):
    write("p.csv", "id,prediction\n" + "".join(f"{id},{value}\n" for id, value in values.items()))
    return cli.json("score", "p.csv", *options)


@pytest.mark.parametrize("protocol", ["60-40", "5-fold"])
def test_regression_metrics_match_scipy_and_scikit_learn_averaged_over_folds(cli, protocol):
    ratings, random = trees.scut("data/scut"), np.random.default_rng(0)
    folds = [fold["test"] for fold in cli.json("data", "splits", "scut-fbp5500", "--protocol", protocol)["folds"]]
    guesses = {id: round(ratings[id].mean() + random.normal(0, 0.4), 1) for fold in folds for id in fold}
    expected = []
    for fold in folds:
        true, predicted = np.array([ratings[id].mean() for id in fold]), np.array([guesses[id] for id in fold])
        sigma = np.array([ratings[id].std() for id in fold])
        expected.append(
            [
                stats.pearsonr(true, predicted)[0],
                metrics.mean_absolute_error(true, predicted),
                metrics.root_mean_squared_error(true, predicted),
                np.mean(1 - np.exp(-((true - predicted) ** 2) / (2 * sigma**2))),
                stats.spearmanr(true, predicted)[0],
            ]
        )
    run = scored(cli, guesses, "--protocol", protocol)
    assert list(run["metrics"]) == ["pc", "mae", "rmse", "epsilon", "srcc"]
    assert list(run["metrics"].values()) == pytest.approx(np.mean(expected, axis=0), abs=1e-5)
    women = [id for id in guesses if id.startswith("AF")]
    error = np.mean([abs(guesses[id] - ratings[id].mean()) for id in women])
    assert run["subgroups"]["subgroup"]["AF"]["metrics"]["mae"] == pytest.approx(error, abs=1e-5)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_classification_metrics_match_scikit_learn_pooled_over_folds(cli):
    true, random = trees.ckplus("data/ck", subjects=10), np.random.default_rng(0)
    names = ["neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise"]
    guesses = {id: name if random.random() < 0.6 else random.choice(names[:7]) for id, name in true.items()}
    run = scored(cli, guesses, "--dataset", "ckplus")
    pairs = list(true.values()), list(guesses.values())
    expected = (
        metrics.accuracy_score(*pairs),
        metrics.balanced_accuracy_score(*pairs),
        metrics.f1_score(*pairs, average="macro"),
    )
    assert tuple(run["metrics"].values()) == pytest.approx(expected)
    assert run["confusion"] == metrics.confusion_matrix(*pairs, labels=names).tolist()
    assert "Confusion matrix" in cli("show", run["id"]).out


def test_undefined_metrics_are_null(cli):
    trees.scut("data/scut", ratings=False)
    ids = cli.json("data", "splits", "scut-fbp5500")["folds"][0]["test"]
    run = scored(cli, dict.fromkeys(ids, 3.1))
    assert [name for name, value in run["metrics"].items() if value is None] == ["pc", "epsilon", "srcc"]
    assert cli.json("leaderboard", "--results", "runs")["tables"][0]["rows"][0]["verdict"] is None
