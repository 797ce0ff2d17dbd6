import shutil
from pathlib import Path

import numpy as np
import pytest

import fbpbench
import trees
from fbpbench.data.sampling import Sampling
from support import predictions, write


@pytest.fixture
def scores(cli):
    scores = {f"img/{name}": score for name, score in trees.photos("own/img").items()}
    Path("own/img/face 03.png").rename("own/img/Zoë, señora.png")
    return {name.replace("face 03", "Zoë, señora"): score for name, score in scores.items()}


def load(options="", file="own/r.csv"):
    return fbpbench.Workspace().data(Sampling(dataset=f"table:file={file}{options}"))


def targets(options="", **where):
    return {id: sample.target for id, sample in load(options, **where).samples.items()}


def lines(scores, form='"{name}",{score}'):
    return "".join(form.format(name=name, score=score, n=n) + "\n" for n, (name, score) in enumerate(scores.items()))


def commas(scores):
    return {name: str(score).replace(".", ",") for name, score in scores.items()}


FORMS = {
    "clean": lambda s: "image,score\n" + lines(s),
    "semicolons and decimal commas": lambda s: "image;score\n" + lines(commas(s), "{name};{score}"),
    "semicolons without a header": lambda s: lines(commas(s), "{name};{score}"),
    "quoted decimal commas": lambda s: "image,score\n" + lines(commas(s), '"{name}","{score}"'),
    "tabs": lambda s: "File name\tMean Rating\n" + lines(s, "{name}\t{score}"),
    "spaces": lambda s: lines(s, "{name}   {score}"),
    "spaces and decimal commas": lambda s: lines(commas(s), "{name} {score}"),
    "padding": lambda s: " image ; score \n" + lines(s, " {name} ; {score} "),
    "no header": lines,
    "a title": lambda s: "Ratings, spring 2026\n\nimage,score\n" + lines(s),
    "a title without a header": lambda s: "My ratings\n" + lines(s),
    "a padded title": lambda s: "sep=;\nRatings;;\n;;\nimage;score;\n" + lines(s, "{name};{score};"),
    "empty rows": lambda s: "\nimage,score\n,\n" + lines(s).replace("\n", "\n\n") + ",\n",
    "upper case": lambda s: ("image,score\n" + lines(s)).upper(),
    "backslashes": lambda s: "image,score\n" + lines(s).replace("img/", ".\\img\\"),
    "no suffix": lambda s: "id,score\n" + lines(s).replace(".png", ""),
    "other names and order": lambda s: "Note;Bild\n" + lines(s, "{score};{name}"),
    "an index column": lambda s: ",image,score\n" + lines(s, '{n},"{name}",{score}'),
    "carriage returns": lambda s: ("image,score\n" + lines(s)).replace("\n", "\r"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_as_people_save_it_reads_as_the_clean_one(scores, form, encoding):
    text = FORMS[form](scores)
    Path("own/r.csv").write_bytes((text if encoding == "utf-8" else text.replace("\n", "\r\n")).encode(encoding))
    assert targets() == scores


def test_a_workbook_reads_as_the_clean_table(scores):
    rows = [["Ratings"], [], ["Image", "Score"], *map(list, scores.items())]
    trees.workbook("own/r.xlsx", {"Notes": [["About this study"]], "Data": rows})
    assert targets(file="own/r.xlsx") == scores
    trees.workbook("own/r.xlsx", {"One": rows, "Two": rows})
    assert targets(",sheet=two", file="own/r.xlsx") == scores
    with pytest.raises(fbpbench.InputError, match="several sheets"):
        targets(file="own/r.xlsx")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda s: "image,score\n" + lines(commas(s)), "separate the columns with semicolons"),
        (lambda s: lines(commas(s)), "Cannot tell which column"),
        (lambda s: lines(s, '"{name}",{n}'), "could be scores or classes"),
        (lambda s: "image,score,rating\n" + lines(s, '"{name}",{score},{n}'), "Cannot tell which column"),
        (lambda s: "image,score,Score\n" + lines(s, '"{name}",{score},{n}'), "2 columns named 'score'"),
        (lambda s: "image,score\n" + lines(s) + "img/x.png,n/a\n", "line 22: the score 'n/a' is not a number"),
        (lambda s: "image,score\n" + lines(s) + "img/x.png,\n", "line 22"),
        (lambda s: "image,score\n" + lines(s, '"{name}",98{n}') + 'img/x.png,"1,234"\n', "decimals or thousands"),
        (lambda s: "image,score\n" + lines(s) + "Mean,3.1\n", "1 missing image(s)"),
        (lambda s: "image,score,split\n" + lines(s, '"{name}",{score},{n}'), "is not train, val or test"),
        (lambda s: "image,class\n" + lines(s, '"{name}",c{n}') + "img/x.png,N/A\n", "no class for img/x.png"),
        (lambda s: "image,score\n" + lines(s) + "a\0.png,1\n", "line 22: a NUL character"),
        (lambda s: "img/x.png\n" + lines(s), "line 1"),
        (lambda s: "x,1.5\ny,2.5\n" + lines(s), "2 missing image(s)"),
        (lambda s: "x.heic,happy\n" + lines(s, '"{name}",sad'), "x.heic"),
        (lambda s: "image,score\n", "no rows of data"),
        (lambda s: "", "no rows of data"),
    ],
)
def test_an_ambiguous_table_gets_a_message_that_names_the_cause(cli, scores, make, message):
    write("own/r.csv", make(scores))
    assert message in cli.refuses("run", "--model", "lenet", "--dataset", "table:file=own/r.csv")


def test_raw_ratings_give_the_mean_and_spread_by_rows_or_by_columns(scores):
    raw = {name: [n % 5 + 1, n % 3 + 1, 4][: 2 if n == 7 else 3] for n, name in enumerate(scores)}
    write(
        "own/long.csv",
        "rater,image,rating\n" + "".join(f'{r},"{name}",{v}\n' for name, own in raw.items() for r, v in enumerate(own)),
    )
    write(
        "own/wide.csv",
        "image,R1,r2,r3,race\n"
        + "".join(f'"{name}",{",".join(map(str, [*own, "NA"][:3]))},x\n' for name, own in raw.items()),
    )
    for data in (load(file="own/long.csv"), load(",raters=r*", file="own/wide.csv")):
        for name, own in raw.items():
            sample = data.samples[name]
            assert (sample.target, sample.spread) == pytest.approx((np.mean(own), np.std(own)))
            assert sample.histogram.tolist() == [own.count(level) for level in range(1, 6)]


def test_subject_split_and_subgroup_columns_are_used(cli, scores):
    def table(subject):
        rows = [
            f'"{name}",{score},{subject(n)},{"Test" if n >= 14 else "TRAIN"},{"Ff"[n % 2]}\n'
            for n, (name, score) in enumerate(scores.items())
        ]
        write("own/r.csv", "image,score,Subject,Split,Gender\n" + "".join(rows))

    table(lambda n: f"P{n // 2}")
    run = cli.json("run", "--model", "lenet", "--recipe", "tiny", "--dataset", "table:file=own/r.csv")
    assert (run["protocol"], run["folds"][0]["n_test"], run["subgroups"]["gender"]["f"]["n"]) == ("given", 6, 6)
    table(lambda n: "p1" if n == 19 else f"P{n // 2}")
    assert "Subjects must not cross splits" in cli.refuses("data", "splits", "table:file=own/r.csv")
    assert cli("data", "splits", "table:file=own/r.csv", "--protocol", "given-leaky").out


def test_without_a_split_column_subjects_and_identical_images_stay_together(cli, scores):
    shutil.copy("own/img/face 00.png", "own/img/face 19.png")
    write(
        "own/r.csv",
        "image,score,Participant\n"
        + "".join(f'"{name}",{score},{n // 2}\n' for n, (name, score) in enumerate(scores.items())),
    )
    kin = {f"img/face {n}.png" for n in ("00", "01", "18", "19")}
    for seed in range(3):
        folds = cli.json("data", "splits", "table:file=own/r.csv", "--split-seed", seed)["folds"]
        assert sorted(len(kin & set(fold["test"])) for fold in folds) == [0, 0, 0, 0, 4]
    assert cli.json("plugin", "check", "table:file=own/r.csv", "--protocol", "auto")["ok"]


def test_columns_and_the_image_folder_can_be_named(scores):
    write("lists/r.csv", "a;b;c\n" + lines(scores, "{n};{name};{score}").replace("img/", ""))
    expected = {name[4:]: score for name, score in scores.items()}
    assert targets(",images=own/img,score=c", file="lists/r.csv") == expected
    assert targets(",images=../own/img,score=3", file="lists/r.csv") == expected


def test_classes_are_matched_whatever_their_case(scores):
    write(
        "own/r.csv",
        "image,emotion\n"
        + "".join(f'"{name}",{["Sad", "happy.", "ｓａｄ", "HAPPY"][n % 4]}\n' for n, name in enumerate(scores)),
    )
    assert load().dataset.classes == ["happy", "sad"]
    assert targets() == {name: 1 - n % 2 for n, name in enumerate(scores)}


def test_another_scale_trains_as_one_to_five_does(cli, scores):
    def run(factor):
        write("own/r.csv", "image,score\n" + lines({name: score * factor for name, score in scores.items()}))
        options = ("--recipe", "tiny", "--loss", "tukey", "--protocol", "80-20", "--precision", "fp32")
        return np.array(
            list(
                predictions(cli.json("run", "--model", "lenet", "--dataset", "table:file=own/r.csv", *options)).values()
            )
        )

    assert run(64) == pytest.approx(64 * run(1), rel=1e-5)


@pytest.mark.parametrize("splits", [[""], ["Train", "valid", "test"]])
def test_class_folders_with_or_without_splits(cli, splits):
    for number, face in enumerate(trees.faces(30)):
        trees.save(
            Path("own/archive", splits[number % len(splits)], ["Happy", "sad"][number % 2], f"{number}.png"), face.image
        )
    trees.litter("own")
    report = cli.json("data", "check", "folder:root=own")
    assert report["classes"] == {"happy": 15, "sad": 15}
    assert [(fold["train"], fold["val"], fold["test"]) for fold in report["folds"]] == (
        [(10, 10, 10)] if splits[0] else [(24, 0, 6)] * 5
    )
    assert cli.json("plugin", "check", "folder:root=own", "--protocol", "auto")["ok"]


def test_a_copy_across_a_users_own_splits_fails_the_check(cli):
    for number, face in enumerate(trees.faces(8)):
        trees.save(f"own/{['train', 'test'][number // 4]}/{'ab'[number % 2]}/{number}.png", face.image)
    trees.save("own/test/a/twin.bmp", trees.faces(1)[0].image)
    assert cli.json("data", "check", "folder:root=own", status=1)["across_splits"] == ["test/a/twin.bmp"]
