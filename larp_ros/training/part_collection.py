"""Collects the images that the part encoder learns from."""

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.part_dataset import PartDataset, compute_moments
from larp_ros.data.preprocessing import Image, resize_image
from larp_ros.data.signals import Floats
from larp_ros.tasks.base import Task
from larp_ros.tasks.physics import MujocoTask

SCENERY_COUNT = 300


class PartCollector:
    def __init__(self, task: Task, rig: Rig, seed: int) -> None:
        """`task` must have its default properties now."""
        assert rig.simulator
        if not isinstance(task, MujocoTask):
            raise LarpError(
                f"training.representation 'parts' needs simulator.mjcf, and {rig.simulator.name} "
                "is a Gymnasium environment; use 'keypoints'"
            )
        self._data = task.data
        self._size = rig.training.image_size
        self._renderer = task.create_part_renderer(rig.simulator.randomization, seed)
        self._foregrounds: list[Image] = []
        self._moments: list[Floats] = []
        self._canonical_moments: list[Floats] = []

    def add_frame(self) -> None:
        """Render the task as it is now."""
        rendering = self._renderer.render_parts(self._data)
        self._foregrounds.append(resize_image(rendering.foreground, self._size))
        self._moments.append(compute_moments(rendering.silhouettes))
        self._canonical_moments.append(compute_moments(rendering.canonical_silhouettes))

    def create_dataset(self) -> PartDataset:
        images = (self._renderer.render_scenery(self._data) for _ in range(SCENERY_COUNT))
        scenery = [resize_image(image, self._size) for image in images]
        return PartDataset(
            np.stack(self._foregrounds),
            np.stack(self._moments),
            np.stack(self._canonical_moments),
            np.stack(scenery),
        )
