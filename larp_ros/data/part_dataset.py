"""A simulator's randomized images, with the image moments of each part's silhouette."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import Floats

MOMENT_COUNT = 5
"""The centroid's x and y, and the xx, yy and xy entries of the covariance's square root."""
MIN_VISIBLE_PIXELS = 0.3


@dataclass(frozen=True)
class PartDataset:
    """Each array but `scenery` has one row per frame of a `Dataset`. Lengths are in half images."""

    foregrounds: Image
    """RGB on black, and then the coverage: shape (count, size, size, 4)."""
    moments: Floats
    """Of the moving parts and then the landmarks, shape (count, part_count, MOMENT_COUNT + 1)."""
    canonical_moments: Floats
    """Of the moving parts, from the model's own camera pose and with its default properties."""
    scenery: Image
    """Backgrounds from the simulator, shape (scenery_count, size, size, 3)."""


def compute_moments(silhouettes: Image) -> Floats:
    """From masks, shape (height, width, count): each one's moments, and then 1 if it is visible."""
    height, width, count = silhouettes.shape
    sums = _get_monomials(height, width) @ silhouettes.reshape(-1, count).astype(np.float32)
    x, y, xx, yy, xy = sums[1:] / (sums[0] + 1e-3)
    floor = 1 / (3 * height * width)  # The variance of one pixel.
    xx, yy, xy = xx - x * x + floor, yy - y * y + floor, xy - x * y
    determinant_root = np.sqrt(np.maximum(xx * yy - xy * xy, 0))
    trace = np.sqrt(xx + yy + 2 * determinant_root)
    roots = np.array([xx + determinant_root, yy + determinant_root, xy]) / trace
    return np.array([x, y, *roots, sums[0] > 255 * MIN_VISIBLE_PIXELS], np.float32).T


@cache
def _get_monomials(height: int, width: int) -> Floats:
    y, x = (np.indices((height, width)).reshape(2, -1) + 0.5) / [[height / 2], [width / 2]] - 1
    return np.array([np.ones_like(x), x, y, x * x, y * y, x * y], np.float32)
