"""Crops and resizes a camera's image for the encoder."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.config.view import View

Image = NDArray[np.uint8]
SUBSAMPLING_SIZE = 300
"""Pixels. A larger image is subsampled to about this size before it is averaged down."""
THUMBNAIL_SIZE = 16
MIN_CONTRAST = 8.0
"""Levels of 255 by which some cell of a thumbnail must differ from smooth shading."""


def create_full_view(image: Image, size: int) -> View:
    height, width, channels = image.shape
    return View(width=width, height=height, box=(0, 0, width, height), size=size, channels=channels)


def preprocess_image(view: View, image: Image) -> Image:
    """An image of any resolution with the trained aspect ratio, as (size, size, channels)."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.shape[2:] != (view.channels,) or not image.size:
        raise LarpError(
            f"an image is uint8, height x width x {view.channels}; "
            f"this is {image.dtype}, {image.shape}"
        )
    height, width = image.shape[:2]
    if view.may_be_wider and width > height:
        image = image[:, (width - height) // 2 :][:, :height]
        width = height
    scale = width / view.width
    if not math.isclose(height, view.height * scale, rel_tol=0.01):
        raise LarpError(
            f"the image is {width}x{height}, but the model was trained on "
            f"{view.width}x{view.height}; set the camera to that aspect ratio"
        )
    left, top, right, bottom = (edge * scale for edge in view.box)
    crop = image[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
    return resize_image(crop, view.size)


def resize_image(image: Image, size: int) -> Image:
    """Each pixel of the square is the mean of those that it covers."""
    resized: cv2.typing.MatLike = image
    max_side = max(image.shape[:2])
    if max_side > SUBSAMPLING_SIZE:
        # OpenCV averages quickly only by halves. So it samples a grid of about every third pixel.
        side = size * 2 ** math.ceil(math.log2(max(min(max_side / 3, SUBSAMPLING_SIZE) / size, 1)))
        resized = cv2.resize(resized, (side, side), interpolation=cv2.INTER_LINEAR)
        while side > 2 * size:
            side //= 2
            resized = cv2.resize(resized, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(resized, (size, size), interpolation=cv2.INTER_AREA), np.uint8)


def is_blank(image: Image) -> bool:
    """Whether the image shows only smooth shading and noise, as through a covered lens."""
    cells = resize_image(image, THUMBNAIL_SIZE).reshape(THUMBNAIL_SIZE**2, -1).astype(np.float32)
    basis = _get_shading_basis()
    return bool(np.abs(cells - basis @ (basis.T @ cells)).max() < MIN_CONTRAST)


def has_blank_view(views: Sequence[View], frame: Image) -> bool:
    """Whether a camera that should show something does not, in a preprocessed `frame`."""
    pairs = zip(views, np.dsplit(frame, len(views)), strict=True)
    return any(not view.may_be_blank and is_blank(image) for view, image in pairs)


@cache
def _get_shading_basis() -> NDArray[np.float32]:
    """Orthonormal polynomials of the cell's position, up to degree 4: shape (cells, 15)."""
    y, x = np.indices((THUMBNAIL_SIZE, THUMBNAIL_SIZE)).reshape(2, -1) / THUMBNAIL_SIZE - 0.5
    terms = [x**i * y**j for i in range(5) for j in range(5 - i)]
    return np.linalg.qr(np.stack(terms, axis=1)).Q.astype(np.float32)
