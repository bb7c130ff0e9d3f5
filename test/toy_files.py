"""Files in small NORB's format, with synthetic objects."""

import gzip
from itertools import product

import cv2
import numpy as np

STEM = "smallnorb-drawn-training"
TOYS = ((4, 0), (4, 1), (1, 0))
VIEWS = list(product(range(18), range(9), range(6)))


def render_toy(toy, azimuth, elevation, lighting):
    """A stereo pair of three balls on a turntable, shape (2, 96, 96)."""
    pair = np.full((2, 96, 96), 120 + 20 * lighting, np.uint8)
    balls = np.random.default_rng(toy).uniform(0, 1, (3, 3)) * [12, 0.8, 20]
    tilt = np.radians(30 + 5 * elevation)
    for camera, (index, (radius, phase, height)) in product(range(2), enumerate(balls)):
        angle = np.radians(20 * azimuth + 6 * camera) + phase + 1.7 * index
        x = 48 + (20 + radius) * np.cos(angle)
        y = 54 + (20 + radius) * np.sin(angle) * np.sin(tilt) - (10 + height) * np.cos(tilt)
        center = (round(16 * x), round(16 * y))
        cv2.circle(pair[camera], center, 16 * (14 - 4 * index), 45 * index, -1, cv2.LINE_AA, 4)
    return pair


def serialize_matrix(values):
    magic = 0x1E3D4C55 if values.dtype == np.uint8 else 0x1E3D4C54
    sizes = [*values.shape, 1, 1][: max(3, values.ndim)]
    return np.array([magic, values.ndim, *sizes], "<i4").tobytes() + values.tobytes()


def write_toy_files(directory):
    rows = np.random.default_rng(0).permutation([(*t, *v) for t in TOYS for v in VIEWS])
    images = np.stack([render_toy(row[:2], *row[2:]) for row in rows])
    info = rows[:, [1, 3, 2, 4]] * [1, 1, 2, 1]
    (directory / f"{STEM}-dat.mat").write_bytes(serialize_matrix(images))
    (directory / f"{STEM}-cat.mat").write_bytes(serialize_matrix(rows[:, 0].astype("<i4")))
    (directory / f"{STEM}-info.mat.gz").write_bytes(
        gzip.compress(serialize_matrix(info.astype("<i4")))
    )
    return directory
