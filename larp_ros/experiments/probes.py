"""Simulator frames with their ground truth. Used only to evaluate a trained model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from larp_ros.config.properties import Property
from larp_ros.config.view import View
from larp_ros.data.preprocessing import Image, preprocess_image
from larp_ros.data.signals import Floats
from larp_ros.tasks.base import Task

PROBE_FRAME_COUNT = 1500
"""Default size of a probe dataset."""


class ProbeDataset(NamedTuple):
    frames: Image
    """Preprocessed frames, shape (frame_count, size, size, channels)."""
    ground_truth: dict[str, Floats]
    """Each joint position and property value by name, shape (frame_count,)."""


def collect_probe_data(
    task: Task,
    properties: Mapping[str, Property],
    view: View,
    frame_count: int = PROBE_FRAME_COUNT,
) -> ProbeDataset:
    """Collect the first frame of `frame_count` episodes, with uniformly sampled `properties`."""
    rng = np.random.default_rng(0)
    frames = []
    rows = []
    for seed in range(frame_count):
        values = {name: rng.uniform(spec.low, spec.high) for name, spec in properties.items()}
        task.set_properties(**values)
        image, info = task.reset(seed=seed)
        frames.append(preprocess_image(view, image))
        rows.append([*info["state"][: len(task.joint_names)], *values.values()])
    names = [*task.joint_names, *properties]
    return ProbeDataset(np.stack(frames), dict(zip(names, np.transpose(rows), strict=True)))
