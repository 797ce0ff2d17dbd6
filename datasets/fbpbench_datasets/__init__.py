"""The built-in datasets. They use the public API alone, as any plugin does."""

from collections.abc import Iterator

from fbpbench import DatasetEntry, Download, Option, hookimpl

HERE = "fbpbench_datasets"
SCUT_HOME = "github.com/HCIILAB/SCUT-FBP5500-Database-Release"
SCUT_ARCHIVE = (
    "https://drive.usercontent.google.com/download?id=1w0TorBfTIqbquQVd6k3h_77ypnrvfGwf&export=download&confirm=t"
)
OWN_PROTOCOLS = ("auto", "given", "given-leaky", "5-fold", "10-fold", "80-20")
BY_SUBJECT = ("10-fold", "10-fold-random")


@hookimpl
def fbpbench_datasets() -> Iterator[DatasetEntry]:
    yield DatasetEntry(
        "scut-fbp5500",
        "5,500 faces, each rated from 1 to 5 by 60 volunteers",
        f"{HERE}.scut_fbp5500:load",
        tasks=["regression"],
        citation="Liang, Lin, Jin, Xie and Li (2018), SCUT-FBP5500, ICPR",
        protocols=["60-40", "5-fold"],
        obtain=f"To obtain it, run `fbpbench data download scut-fbp5500`, or follow the link at {SCUT_HOME}.",
        download=Download(SCUT_ARCHIVE, f"SCUT-FBP5500 is for non-commercial research only. See {SCUT_HOME}."),
        default=True,
    )
    yield DatasetEntry(
        "ckplus",
        "Extended Cohn-Kanade: posed expressions of 118 subjects, as distributed or as CK+48",
        f"{HERE}.ckplus:load",
        tasks=["classification"],
        citation="Lucey et al. (2010), The Extended Cohn-Kanade Dataset",
        options={"classes": Option(8, "7 leaves out neutral; 6 contempt too", choices=[8, 7, 6])},
        protocols=BY_SUBJECT,
        obtain="It needs a signed licence from the University of Pittsburgh.",
    )
    yield DatasetEntry(
        "multipie",
        "CMU Multi-PIE: expressions of 337 subjects under 20 flashes",
        f"{HERE}.multipie:load",
        tasks=["classification"],
        citation="Gross, Matthews, Cohn, Kanade and Baker (2010), Multi-PIE",
        options={
            "classes": Option(7, "6 counts the two smiles as one", choices=[7, 6]),
            "camera": Option("051", "051 is frontal"),
            "shots": Option("all", "all, or numbers and ranges joined by +, as in 7+10-12"),
        },
        protocols=BY_SUBJECT,
        obtain="It needs a signed licence from Carnegie Mellon University.",
    )
    yield DatasetEntry(
        "fer2013",
        "35,887 grey faces of 48 pixels in seven expressions",
        f"{HERE}.fer2013:load",
        tasks=["classification"],
        citation="Goodfellow et al. (2013), Challenges in Representation Learning",
        protocols=["official"],
        obtain="It is on Kaggle: 'Challenges in Representation Learning: Facial Expression Recognition Challenge'.",
    )
    yield DatasetEntry(
        "table",
        "Your own images, listed with scores or classes in a CSV, TSV, text file or workbook",
        f"{HERE}.table:load",
        options={
            "file": Option("", "the table", required=True, path=True),
            "images": Option("", "the folder that image paths start from; by default the table's", path=True),
            "sheet": Option("", "of a workbook"),
            "image": Option("", "the column of image paths"),
            "score": Option("", "the column of scores"),
            "label": Option("", "the column of classes"),
            "raters": Option("", "a pattern for one column per rater, as in r*"),
            "subject": Option("", "the column that says who is who"),
            "split": Option("", "the column of train, val and test"),
            "subgroup": Option("", "columns to report errors by, joined by +"),
            "scale": Option("", "the lowest and highest score, as in 1..10"),
            "task": Option("auto", choices=["auto", "regression", "classification"]),
        },
        protocols=OWN_PROTOCOLS,
    )
    yield DatasetEntry(
        "folder",
        "Your own images in one folder per class, with or without train, val and test above",
        f"{HERE}.folder:load",
        tasks=["classification"],
        options={"root": Option("", "the folder", required=True, path=True)},
        protocols=[protocol for protocol in OWN_PROTOCOLS if protocol != "given-leaky"],
    )
    generated = {"samples": Option(600, low=40, high=200_000), "seed": Option(0, low=0)}
    yield DatasetEntry(
        "synthetic",
        "Drawn faces whose scores follow their geometry",
        f"{HERE}.synthetic:scored",
        tasks=["regression"],
        options=generated,
        protocols=["60-40", "5-fold"],
    )
    yield DatasetEntry(
        "synthetic-expressions",
        "Drawn faces in five expressions",
        f"{HERE}.synthetic:expressions",
        tasks=["classification"],
        options=generated,
        protocols=["60-40", "5-fold", *BY_SUBJECT],
    )
