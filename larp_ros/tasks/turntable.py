"""Viewpoint matching on generated objects, rendered by MuJoCo."""

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.rendering import Camera, load_scene, mujoco
from larp_ros.tasks.viewpoints import Viewpoint, ViewpointTask, compute_joint_angles

GEOM_TYPES = (
    mujoco.mjtGeom.mjGEOM_BOX,
    mujoco.mjtGeom.mjGEOM_ELLIPSOID,
    mujoco.mjtGeom.mjGEOM_CYLINDER,
)
MIN_GEOM_COUNT = 3
"""Fewest visible geoms in an object. The most is the number in the scene file."""
FIRST_OBJECT_SEED = 2**63
"""Of the fixed objects. It exceeds every episode seed, so no other episode shows one of them."""


class Turntable(ViewpointTask):
    """Each episode generates an object of three to seven geoms, on a featureless platter.

    A positive `object_count` limits the episodes to that many fixed objects.
    """

    def __init__(
        self, obstacles: bool = False, render_mode: str | None = None, object_count: int = 0
    ) -> None:
        if not isinstance(object_count, int) or object_count < 0:
            raise LarpError(f"object_count must be an int of at least 0, got {object_count!r}")
        self._object_count = object_count
        self.render_mode = render_mode
        self.model, self.data = load_scene("turntable.xml")
        self._camera = Camera(self.model, "camera")
        super().__init__(self._camera.shape, lighting=False, obstacles=obstacles, lamp=0)

    def render_viewpoint(self, viewpoint: Viewpoint) -> Image:
        self.data.qpos = compute_joint_angles(viewpoint)
        return self._camera.capture(self.data)

    def close(self) -> None:
        self._camera.close()

    def _sample_object(self) -> None:
        rng = self.np_random
        if self._object_count:
            rng = np.random.default_rng(FIRST_OBJECT_SEED + int(rng.integers(self._object_count)))
        body = self.model.body("object")
        visible_count = rng.integers(MIN_GEOM_COUNT, body.geomnum[0] + 1)
        for index in range(body.geomnum[0]):
            geom = self.model.geom(body.geomadr[0] + index)
            quaternion = rng.normal(size=4)
            geom.quat = quaternion / np.linalg.norm(quaternion)
            geom.type = int(GEOM_TYPES[rng.integers(len(GEOM_TYPES))])
            geom.size = rng.uniform(0.1, 0.4, 3)
            geom.pos = rng.uniform([-0.5, -0.5, 0.15], [0.5, 0.5, 0.7])
            alpha = 1.0 if index < visible_count else 0.0
            geom.rgba = [*rng.uniform(0.05, 1, 3), alpha]
