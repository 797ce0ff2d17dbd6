"""Decoding an image as its viewer sees it: upright, RGB, 8 bits."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fbpbench.arrays import Array
from fbpbench.cache import file_digests
from fbpbench.contracts.dataset import Sample
from fbpbench.errors import InputError, examples

MAX_PIXELS = 170_000_000

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.format == "EPS":  # PostScript is a program, which Pillow would have Ghostscript run.
                raise UnidentifiedImageError
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"The image {path} has over {MAX_PIXELS // 10**6} megapixels. Shrink it.") from None
    except UnidentifiedImageError:
        raise InputError(f"Cannot read the image {path}: it is not in a known format, such as JPEG or PNG.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read the image {path}: {error}. Replace it with a whole copy.") from None


def read_image(source: Path | Array, enough: int | None = None) -> Array:
    """Pixels (height, width, 3). With `enough`, a JPEG may be decoded smaller, down to that side."""
    if not isinstance(source, Path):
        return source if source.ndim == 3 else np.repeat(source[..., None], 3, axis=2)
    with _opened(source) as image:
        if enough:
            image.draft("RGB", (enough, enough))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip
            return read_image((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def image_digests(samples: Sequence[Sample]) -> list[str]:
    """A hash of each sample's image file or pixels."""
    files = [sample.image for sample in samples if isinstance(sample.image, Path)]
    try:
        from_files = iter(file_digests(files))
    except UnicodeEncodeError as error:
        raise InputError(f"This locale cannot spell the file name {error.object}. Set PYTHONUTF8=1.") from None
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        missing = [file for file in files if not file.is_file()]
        raise InputError(
            f"The dataset names {len(missing)} missing image(s): {examples(missing)}. "
            "Restore them; `fbpbench data check` lists them all."
        ) from None
    return [
        next(from_files)
        if isinstance(sample.image, Path)
        else hashlib.sha256(repr(sample.image.shape).encode() + sample.image.tobytes()).hexdigest()
        for sample in samples
    ]
