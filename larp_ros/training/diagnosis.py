"""A picture of what training saw, for an error that it raises."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from larp_ros.config.base import LarpError
from larp_ros.data.dataset import Dataset
from larp_ros.data.files import replace_file
from larp_ros.data.images import encode_png
from larp_ros.data.preprocessing import Image
from larp_ros.encoders.photometry import normalize_exposure
from larp_ros.training.reference_embedding import select_even_indices

COLUMN_COUNT = 6
MEDIAN_FRAME_COUNT = 60
TILE_SIZE = 240
DIFFERENCE_GAIN = 400
RGB_CHANNELS = [0, 1, -1]
"""A stereo pair has two channels."""
KEYPOINT_COLOR = (255, 0, 255)
KEYPOINT_RADIUS = 3


@contextmanager
def illustrate_errors(
    output_directory: Path, dataset: Dataset, get_keypoints: Callable[[], list[Tensor]]
) -> Iterator[None]:
    """On a LarpError, save a picture beside `output_directory`, and name it in the message.

    `get_keypoints` returns any keypoints of each camera, in [-1, 1], shape (count, keypoints, 2).
    """
    try:
        yield
    except LarpError as error:
        path = output_directory.with_name(f"{output_directory.name}-diagnosis.png")
        cameras = torch.from_numpy(dataset.frames).chunk(len(dataset.views), dim=3)
        picture = np.vstack([_draw_frames(*each) for each in zip_longest(cameras, get_keypoints())])
        replace_file(path, encode_png(picture))
        raise LarpError(
            f"{error}. {path} shows frames with any keypoints, and below them what moved"
        ) from None


def _draw_frames(frames: Tensor, keypoints: Tensor | None) -> Image:
    sample = frames[select_even_indices(len(frames), MEDIAN_FRAME_COUNT)]
    median = normalize_exposure(sample).median(dim=0).values
    columns = []
    for index in select_even_indices(len(frames), COLUMN_COUNT):
        difference = (normalize_exposure(frames[index, None])[0] - median).abs().permute(1, 2, 0)
        images = (frames[index], (DIFFERENCE_GAIN * difference).clamp(max=255).byte())
        tiles = [
            cv2.resize(image[..., RGB_CHANNELS].numpy(), (TILE_SIZE, TILE_SIZE)) for image in images
        ]
        if keypoints is not None:
            for center in ((keypoints[index] + 1) * TILE_SIZE / 2).int().tolist():
                cv2.circle(tiles[0], center, KEYPOINT_RADIUS, KEYPOINT_COLOR, cv2.FILLED)
        columns.append(np.vstack(tiles))
    return np.hstack(columns).astype(np.uint8)
