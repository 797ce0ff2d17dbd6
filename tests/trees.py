"""Generated copies of the datasets, in their real layouts."""

import struct
from pathlib import Path

import numpy as np
import openpyxl
from PIL import Image

from fbpbench import Request
from fbpbench_datasets import synthetic
from support import write

SPLIT = "train_test_files/split_of_60%training and 40%testing"


def faces(count, classes=False):
    return (synthetic.expressions if classes else synthetic.scored)(
        Request(Path(), "60-40", 0), max(count, 40), 1
    ).samples[:count]


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def litter(folder):
    for name in (".DS_Store", "Thumbs.db", "__MACOSX/._AF1.jpg", "__MACOSX/Images/AF1.jpg"):
        write(Path(folder, name), "litter")


def scut(root, count=50, ratings=True):
    """Returns each image's ratings."""
    root, rated = Path(root), {}
    (root / "facial landmark").mkdir(parents=True)
    for number, face in enumerate(faces(count)):
        name = f"{('AF', 'AM', 'CF', 'CM')[number % 4]}{number // 4 + 1}"
        save(root / f"Images/{name}.jpg", face.image)
        (root / f"facial landmark/{name}.pts").write_bytes(struct.pack("<i172f", 86, *face.landmarks.ravel()))
        rated[f"{name}.jpg"] = np.repeat([1, 2, 3, 4, 5], face.histogram)
    lines = [f"{name} {own.mean():.6f}\n" for name, own in rated.items()]
    cut = count * 3 // 5
    write(root / "train_test_files/All_labels.txt", "".join(lines))
    write(root / SPLIT / "train.txt", "".join(lines[:cut]))
    write(root / SPLIT / "test.txt", "".join(lines[cut:]))
    for fold in range(1, 6):
        folder = root / f"train_test_files/5_folders_cross_validations_files/cross_validation_{fold}"
        write(folder / f"test_{fold}.txt", "".join(lines[fold - 1 :: 5]))
        write(folder / f"train_{fold}.txt", "".join(line for line in lines if line not in lines[fold - 1 :: 5]))
    if ratings:
        rows = [[rater, name, int(value), None] for name, own in rated.items() for rater, value in enumerate(own)]
        workbook(
            root / "All_Ratings.xlsx",
            {"ALL": [["Rater", "Filename", "Rating", "original Rating"], *rows], "Other": rows[:9]},
        )
    litter(root)
    return rated


def workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def ckplus(root, subjects=12, frames=5):
    """Subject n has the codes n % 7 + 1 and 5, and two unlabelled sequences. Returns the expected labels."""
    root, expected, drawn = Path(root), {}, iter(faces(subjects * 4 * frames))
    names = ["neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise"]
    for subject in range(subjects):
        for sequence, code in enumerate([subject % 7 + 1, 5, None, None], 1):
            folder = f"S{subject + 5:03}/{sequence:03}"
            stems = [f"S{subject + 5:03}_{sequence:03}_{frame:08}" for frame in range(1, frames + 1)]
            for stem in stems:
                face = next(drawn)
                save(
                    root / f"extended/cohn-kanade-images/{folder}/{stem}.png",
                    face.image[..., 0] if subject % 2 else face.image,
                )
                points = np.concatenate(
                    [face.landmarks[:36], face.landmarks[42:48], face.landmarks[50:56], face.landmarks[66:]]
                )
                write(
                    root / f"Landmarks/{folder}/{stem}_landmarks.txt",
                    "".join(f"   {x:.7e}   {y:.7e}\n" for x, y in points),
                )
            if code:
                write(root / f"Emotion/{folder}/{stems[-1]}_emotion.txt", f"   {code:.7e}\n")
                expected |= {f"{stems[0]}.png": "neutral"} | {f"{stem}.png": names[code] for stem in stems[-3:]}
            elif sequence == 3:
                (root / "Emotion" / folder).mkdir(parents=True)
    write(root / "Landmarks/S005/001/S005_001_00000000_landmarks.txt", "a landmark file without an image")
    litter(root / "extended/cohn-kanade-images/S005/001")
    return expected


def multipie(root, subjects=10, flat=False, sessions=(1, 2, 3), shots=(6, 7)):
    root, drawn = Path(root), iter(faces(subjects * 12 * len(shots)))
    for subject in range(1, subjects + 1):
        for session in sessions:
            for recording in range(1, 3 if session == 1 else 4):
                home = root / f"data/session{session:02}/multiview/{subject:03}/{recording:02}"
                stem = f"{subject:03}_{session:02}_{recording:02}"
                for shot in shots:
                    name = f"{stem}_051_{shot:02}"
                    save(root / f"{name}_crop_128.png" if flat else home / f"05_1/{name}.png", next(drawn).image)
                write(root / f"{stem}_050_07_crop_128.png" if flat else home / f"05_0/{stem}_050_07.png", "not frontal")
    if not flat:
        write(root / "data/session01/highres/001/001_01_01_051_07.png", "not to be read")
    litter(root)


def fer_rows(count=30):
    random = np.random.RandomState(0)
    usages = ["Training", "Training", "Training", "PublicTest", "PrivateTest"]
    return [(row % 7, " ".join(map(str, random.randint(256, size=2304))), usages[row % 5]) for row in range(count)]


def photos(folder, count=20):
    """Drawn faces as files. Returns their scores, to two decimals, by file name."""
    return {
        save(Path(folder, f"face {n:02}.png"), face.image).name: round(face.target, 2)
        for n, face in enumerate(faces(count))
    }
