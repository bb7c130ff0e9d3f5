"""Reads the official small NORB files (LeCun, Huang and Bottou, 2004)."""

import functools
import gzip
import math
import zlib
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.data.preprocessing import Image

CATEGORIES = ("animal", "human", "airplane", "truck", "car")
AZIMUTH_COUNT = 18
ELEVATION_COUNT = 9
LIGHTING_COUNT = 6
VIEW_COUNTS = (AZIMUTH_COUNT, ELEVATION_COUNT, LIGHTING_COUNT)
STORED_IMAGE_SHAPE = (2, 96, 96)
MAX_ROW_COUNT = 48_600
UINT8_MAGIC = 0x1E3D4C55
INT32_MAGIC = 0x1E3D4C54
REMEDY = (
    "Download the dat, cat and info files of small NORB, smallnorb-*-training-*.mat.gz or "
    "smallnorb-*-testing-*.mat.gz or both, from https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/"
)


def list_toy_names(directory: Path) -> list[str]:
    """The objects in `directory`, such as `car0` and `human2`."""
    return sorted({name for path in _find_image_files(directory) for name in _read_labels(path)[0]})


def select_toys(directory: Path, selection: str) -> tuple[str, ...]:
    """The objects that `selection` lists by name or by category, as in "car" or "car0 human1"."""
    names = list_toy_names(directory)
    selected = []
    for word in selection.replace(",", " ").split() or [selection]:
        matches = [name for name in names if word in (name, name.rstrip("0123456789"))]
        if not matches:
            raise LarpError(f"{directory} has no toy '{word}'; it has {', '.join(names)}. {REMEDY}")
        selected += matches
    return tuple(dict.fromkeys(selected))


@functools.lru_cache(maxsize=4)
def read_toys(directory: Path, toys: tuple[str, ...]) -> Image:
    """Read-only, shape (toys, *VIEW_COUNTS, 96, 96, 2). The channels are left and right."""
    images = np.empty((len(toys), *VIEW_COUNTS, *STORED_IMAGE_SHAPE[1:], 2), np.uint8)
    is_found = np.zeros(images.shape[:4], bool)
    for path in _find_image_files(directory):
        names, views = _read_labels(path)
        if not set(names) & set(toys):
            continue
        with _open_file(path) as file:
            if _read_row_count(file, path, UINT8_MAGIC, STORED_IMAGE_SHAPE) != len(names):
                raise LarpError(f"{path} and its cat file differ in length. {REMEDY}")
            for name, view in zip(names, views, strict=True):
                image = _read_array(file, path, np.uint8, STORED_IMAGE_SHAPE)
                if name in toys:
                    index = (toys.index(name), *view)
                    images[index] = image.transpose(1, 2, 0)
                    is_found[index] = True
    if not is_found.all():
        raise LarpError(
            f"{directory} lacks {(~is_found).sum()} views of {', '.join(toys)}. {REMEDY}"
        )
    images.flags.writeable = False
    return images


def _find_image_files(directory: Path) -> list[Path]:
    """One dat file per split. A decompressed file takes precedence over its .gz."""
    paths = [*directory.glob("smallnorb-*-dat.mat.gz"), *directory.glob("smallnorb-*-dat.mat")]
    if not paths:
        raise LarpError(f"{directory} has no smallnorb-*-dat.mat or .mat.gz file. {REMEDY}")
    return sorted({path.name.removesuffix(".gz"): path for path in paths}.values())


def _read_labels(image_path: Path) -> tuple[list[str], NDArray[np.int32]]:
    """Each row's object name, and its azimuth, elevation and lighting indices."""
    categories = _read_table(image_path, "cat", ())
    info = _read_table(image_path, "info", (4,))
    views = info[:, [2, 1, 3]] // np.array([2, 1, 1], np.int32)
    are_views_valid = (views >= 0).all() and (views < VIEW_COUNTS).all()
    are_categories_valid = np.isin(categories, range(len(CATEGORIES))).all()
    if len(categories) != len(info) or not (are_views_valid and are_categories_valid):
        raise LarpError(f"the cat and info files of {image_path} are not small NORB's. {REMEDY}")
    pairs = zip(categories, info[:, 0], strict=True)
    return [f"{CATEGORIES[category]}{instance}" for category, instance in pairs], views


def _read_table(image_path: Path, suffix: str, row_shape: tuple[int, ...]) -> NDArray[np.int32]:
    """The cat or info file beside `image_path`."""
    expected = image_path.with_name(f"{image_path.name.rpartition('dat.mat')[0]}{suffix}.mat")
    path = expected if expected.exists() else expected.with_name(f"{expected.name}.gz")
    if not path.exists():
        raise LarpError(f"{expected} is missing. {REMEDY}")
    with _open_file(path) as file:
        row_count = _read_row_count(file, path, INT32_MAGIC, row_shape)
        return _read_array(file, path, "<i4", (row_count, *row_shape))


def _open_file(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if path.suffix == ".gz" else path.open("rb")


def _read_row_count(file: BinaryIO, path: Path, magic: int, row_shape: tuple[int, ...]) -> int:
    """Read the header: a magic number, the number of axes, and at least three sizes."""
    axis_count = 1 + len(row_shape)
    header = _read_array(file, path, "<i4", (2 + max(3, axis_count),)).tolist()
    row_count = header.pop(2)
    expected = [magic, axis_count, *row_shape]
    if header[: len(expected)] != expected or not 0 < row_count <= MAX_ROW_COUNT:
        raise LarpError(f"{path} is not the small NORB file that its name says. {REMEDY}")
    return int(row_count)


def _read_array(
    file: BinaryIO, path: Path, dtype: type | str, shape: tuple[int, ...]
) -> np.ndarray:
    try:
        content = file.read(math.prod(shape) * np.dtype(dtype).itemsize)
        return np.frombuffer(content, dtype).reshape(shape)
    except (EOFError, ValueError, gzip.BadGzipFile, zlib.error):
        raise LarpError(f"{path} is truncated or damaged. {REMEDY}") from None
