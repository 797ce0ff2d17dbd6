from pathlib import Path

import pytest

import trees
from support import TINY_CLASSES, predictions, rows_of, write


@pytest.fixture
def guesses(cli):
    names = list(trees.scut("data/scut"))[30:]
    return {name: 1.5 + n / 8 for n, name in enumerate(names)}


def lines(guesses, form="{},{}"):
    return "".join(form.format(*pair) + "\n" for pair in guesses.items())


FORMS = {
    "clean": lambda g: "id,prediction\n" + lines(g),
    "semicolons and decimal commas": lambda g: (
        "id;prediction\n" + lines({k: str(v).replace(".", ",") for k, v in g.items()}, "{};{}")
    ),
    "a plain list": lambda g: lines(g, "{} {}"),
    "a title and empty rows": lambda g: "My method\r\n\r\nID,Prediction\r\n,\r\n" + lines(g).replace("\n", "\r\n"),
    "lower case with folders": lambda g: "file,score\n" + lines(g, "C:\\data\\Images\\{},{}").lower(),
    "no suffix or header": lambda g: lines(g).replace(".jpg", ""),
    "other words for splits": lambda g: "id,split,prediction\nAF1.jpg,Dev,3\n" + lines(g, "{},Testing,{}"),
    "labels beside": lambda g: "pred,label,image\n" + lines(g, "{1},9,{0}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_predictions_as_people_save_them_read_as_the_clean_file(cli, guesses, form):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Path("p.csv").write_bytes(FORMS[form](guesses).encode(encoding))
        run = cli.json("score", "p.csv", "--dataset", "scut-fbp5500", "--protocol", "60-40", "--name", "Mine")
        assert (predictions(run), run["name"], run["selection"]) == (guesses, "Mine", "unknown")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("CF8.jpg,1.5\n", ""), "1 id(s) are missing (CF8.jpg)"),
        (lambda text: text + "AF1.jpg,3\nnobody.jpg,3\n", "2 id(s) are extra (AF1.jpg, nobody.jpg)"),
        (lambda text: text + "cf8.JPG,3\n", "1 id(s) are repeated (CF8.jpg)"),
        (lambda text: text.replace("1.5\n", "nan\n"), "line 2: the prediction 'nan' is not a number"),
        (lambda text: text.replace("prediction", "a").replace("\n", ",7\n"), "Cannot tell which column"),
    ],
)
def test_faulty_predictions_are_refused_with_examples(cli, guesses, edit, message):
    write("p.csv", edit("id,prediction\n" + lines(guesses)))
    assert message in cli.refuses("score", "p.csv")


def test_a_runs_own_file_scores_as_the_run_did_but_in_a_table_of_its_own(cli):
    run = cli.json("run", *TINY_CLASSES)
    imported = cli.json("score", run["folds"][0]["predictions"], *TINY_CLASSES[:2])
    assert imported["metrics"] == run["metrics"]
    assert len(rows_of(imported, "val")) == run["folds"][0]["n_val"]
    tables = cli.json("leaderboard", "--results", "runs")["tables"]
    assert [(table["selection"], len(table["rows"])) for table in tables] == [("last", 1), ("unknown", 1)]


def test_class_codes_must_be_named(cli):
    run = cli.json("run", *TINY_CLASSES)
    order = run["classes"][::-1]
    write("p.csv", "".join(f"{row['id']},{order.index(row['prediction'])}\n" for row in rows_of(run)))
    assert "--classes" in cli.refuses("score", "p.csv", *TINY_CLASSES[:2])
    assert cli.json("score", "p.csv", *TINY_CLASSES[:2], "--classes", ",".join(order))["metrics"] == run["metrics"]
