"""Resolves `training.representation: auto` from a simulator's first random episodes."""

from contextlib import closing

import numpy as np

from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset
from larp_ros.training.collection import Collector

MAX_SEARCHED_MOTOR_COUNT = 3
"""Value iteration, which goes with keypoints, tries too few actions for more."""
SAMPLES_PER_EPISODE = 40
MIN_CONTRAST = 25
MIN_TARGET_FRACTION = 0.001
"""Of the image's pixels."""


def select_representation(rig: Rig, seed: int) -> str:
    """`pca`, unless the task has a target: a policy would memorize its few positions in the data.

    A training with the same `seed` starts with the same episodes, so this uses no further data.
    """
    with closing(Collector(rig, seed)) as collector:
        dataset = collector.collect(rig.training.random_frame_count, None)
    is_searchable = rig.command.motor_count <= MAX_SEARCHED_MOTOR_COUNT
    if not dataset.has_rewards or rig.goal or (is_searchable and has_target(dataset)):
        return "keypoints"
    return "pca"


def has_target(dataset: Dataset) -> bool:
    """Whether most episodes show something that never moves, and is elsewhere in the others."""
    firsts, lasts = dataset.get_episode_bounds().T
    samples = np.linspace(firsts, lasts, SAMPLES_PER_EPISODE, dtype=int).T
    quantiles = [np.quantile(dataset.frames[each], (0, 0.5, 1), axis=0) for each in samples]
    lows, medians, highs = np.stack(quantiles, axis=1)
    background = np.median(medians, axis=0)
    contrasts = np.maximum(lows - background, background - highs).max(axis=-1)
    return bool(np.median((contrasts > MIN_CONTRAST).mean(axis=(1, 2))) > MIN_TARGET_FRACTION)
