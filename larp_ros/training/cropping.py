"""Chooses the part of the camera's image that the encoder sees."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.config.view import DEFAULT_CAMERA, View
from larp_ros.data.preprocessing import Image, preprocess_image
from larp_ros.export.runtime import RuntimeModel
from larp_ros.training.background import BATCH_SIZE, BackgroundModel
from larp_ros.training.moving_pixels import QUIET_QUANTILE

DETECTION_WIDTH = 128
"""Pixels. Motion is detected on frames of at most this width."""
MOTION_THRESHOLD = 0.4
MIN_MOTION_COUNT = 2
MIN_ACTIVITY_FRACTION = 0.5
"""A connected region is in the crop if it moves this often, relative to the busiest one."""
MIN_ASPECT_RATIO = 0.6
MARGIN_FACTOR = 1.1
TRANSFER_SAMPLE_STRIDE = 20
MIN_MOTION_EXTENT = 0.45
"""Of the image's height, for a simulator's framing to be kept."""
ANOMALY_MARGIN = 0.2


def detect_crop(images: Iterable[Image], rig: Rig, camera: str = DEFAULT_CAMERA) -> View:
    """`camera.crop`, or else the box around all motion, so that the mechanism fills the input."""
    images = iter(images)
    first = next(images)
    height, width, channel_count = first.shape
    box = rig.named_cameras[camera].crop
    if not box and rig.command.is_discrete:  # Another object may be larger than those recorded.
        box = (0, 0, width, height)
    box = box or _find_motion_box(chain([first], images), width, height)
    left, top, right, bottom = box
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise LarpError(
            f"camera.crop must be [left, top, right, bottom] within {width}x{height}, got {[*box]}"
        )
    size = rig.training.image_size
    return View(
        camera=camera, width=width, height=height, box=box, size=size, channels=channel_count
    )


def select_transfer_view(
    images: Iterable[Image], rig: Rig, model: RuntimeModel, camera: str = DEFAULT_CAMERA
) -> View:
    """The simulator's framing, unless the mechanism is small in it or easier to find in a crop."""
    sample: list[Image] = []

    def keep_sample() -> Iterator[Image]:
        for index, image in enumerate(images):
            if not index % TRANSFER_SAMPLE_STRIDE:
                sample.append(image)
            yield image

    motion = detect_crop(keep_sample(), rig, camera).replace_fields(size=model.metadata.view.size)
    if rig.named_cameras[camera].crop:
        return motion
    trained = model.metadata.view
    width = min(round(motion.height * trained.width / trained.height), motion.width)
    margin = (motion.width - width) // 2
    whole = motion.replace_fields(box=(margin, 0, margin + width, motion.height))
    left, top, right, bottom = motion.box
    if max(right - left, bottom - top) < MIN_MOTION_EXTENT * motion.height:
        return motion

    def compute_anomaly_score(view: View) -> float:
        frames = np.stack([preprocess_image(view, image) for image in sample])
        return float(model.compute_anomaly_scores(frames).clip(max=2).mean())

    limit = min(compute_anomaly_score(motion) + ANOMALY_MARGIN, 1)
    return whole if compute_anomaly_score(whole) < limit else motion


def _find_motion_box(images: Iterable[Image], width: int, height: int) -> tuple[int, int, int, int]:
    scale = min(DETECTION_WIDTH / width, 1)
    size = (round(width * scale), max(round(height * scale), 1))
    resized = [cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images]
    frames = torch.from_numpy(np.stack(resized))
    try:
        model = BackgroundModel(frames)
    except LarpError:  # Nothing moves. Training reports that, with a picture.
        return (0, 0, width, height)
    motion = [model.compute_motion(batch) > MOTION_THRESHOLD for batch in frames.split(BATCH_SIZE)]
    rows, columns = np.nonzero(_select_active_regions(torch.cat(motion).numpy()))
    low = np.array([columns.min(), rows.min()]) / scale
    high = np.array([columns.max() + 1, rows.max() + 1]) / scale
    half_size = np.maximum(high - low, MIN_ASPECT_RATIO * max(high - low)) / 2 * MARGIN_FACTOR
    left, top = (low + high) / 2 - half_size
    right, bottom = (low + high) / 2 + half_size
    return (
        max(int(left), 0),
        max(int(top), 0),
        min(math.ceil(right), width),
        min(math.ceil(bottom), height),
    )


def _select_active_regions(masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """From motion masks, shape (count, height, width), the pixels that the mechanism reaches.

    A passer-by adds to a frame's moving area, so only the quieter frames count. A pixel that
    rarely moves is included if it is connected to pixels that often do.
    """
    areas = masks.sum(axis=(1, 2))
    masks = masks[areas <= np.quantile(areas[areas > 0], QUIET_QUANTILE)]
    is_active = masks.sum(axis=0) >= min(MIN_MOTION_COUNT, masks.sum(axis=0).max())
    dilated = cv2.dilate(is_active.astype(np.uint8), np.ones((3, 3), np.uint8))
    region_count, regions = cv2.connectedComponents(dilated)
    counts = [masks[:, regions == index].any(axis=1).sum() for index in range(1, region_count)]
    activities = np.array([0, *counts])  # Region 0 is the static background.
    return activities[regions.astype(int)] >= MIN_ACTIVITY_FRACTION * activities.max()
