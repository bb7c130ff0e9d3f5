"""Renders a MuJoCo scene under domain randomization, and the silhouette of each of its parts."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.config.randomization import Randomization
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.rendering import Camera, mujoco

MAX_MOVING_COUNT = 9
MAX_LANDMARK_COUNT = 5
MAX_LANDMARK_AREA = 0.12
"""Of the image. A larger static geom is scenery, like a plane."""
MIN_LANDMARK_PIXELS = 1.5
HIDDEN_LANDMARK_PROBABILITY = 0.08
HIDDEN_MECHANISM_PROBABILITY = 0.04
CANONICAL_FIELD_FACTOR = 1.3
"""Widens the canonical view, so that a part near the image's edge keeps its whole silhouette."""
COLOR_STD = 0.05
ADDITIVE_ALPHA = 0.99
"""MuJoCo blends only a transparent geom."""
DEFAULT_RGBA = (0.5, 0.5, 0.5, 1)
"""A geom of this color takes its material's."""
VISIBLE_GROUP_COUNT = 3
APPEARANCE_FIELDS = (
    "geom_rgba",
    "geom_matid",
    "site_rgba",
    "site_matid",
    "tendon_rgba",
    "tendon_matid",
)


class RandomRendering(NamedTuple):
    foreground: Image
    """Under a random appearance and camera pose, on black: RGB, and then the coverage."""
    silhouettes: Image
    """Of each moving part and then each landmark in that image, shape (height, width, count)."""
    canonical_silhouettes: Image
    """Of each moving part, from the model's own camera pose and with its default properties."""


class _CameraPose(NamedTuple):
    position: NDArray[np.float64]
    axes: NDArray[np.float64]
    """The forward and the up direction, shape (2, 3)."""


class PartRenderer:
    """A part is one geom. A landmark is a small static geom, which reveals the camera's pose."""

    def __init__(
        self, model: mujoco.MjModel, camera: Camera, settings: Randomization, seed: int
    ) -> None:
        """`model` must have its default properties now. Later changes to it are rendered."""
        self._model = model
        self._canonical_model = copy.copy(model)
        self._canonical_data = data = mujoco.MjData(model)
        self._camera = camera
        self._settings = settings
        self._rng = np.random.default_rng(seed)

        is_visible = (self._get_colors()[:, 3] > 0) & (model.geom_group < VISIBLE_GROUP_COUNT)
        is_mocap = model.body_mocapid[model.body_rootid] >= 0
        self._is_moving = is_visible & ((model.body_weldid > 0) | is_mocap)[model.geom_bodyid]
        if not self._is_moving.any():
            raise LarpError("the MuJoCo model has no visible geom on a body that moves")
        self._moving_ids = _select_moving_geoms(model, np.flatnonzero(self._is_moving))
        self.moving_count = len(self._moving_ids)

        camera.update_scene(model, data)
        eye = camera.scene.camera[0]
        self._distance = float((data.geom_xpos[self._moving_ids].mean(0) - eye.pos) @ eye.forward)
        static_ids = np.flatnonzero(is_visible & ~self._is_moving)
        layers = np.eye(model.ngeom, dtype=bool)[static_ids]
        pixel_counts = self._render_layers(model, data, layers).sum(axis=(0, 1)) / 255
        is_large = pixel_counts > MAX_LANDMARK_AREA * camera.shape[0] * camera.shape[1]
        is_large |= model.geom_type[static_ids] == mujoco.mjtGeom.mjGEOM_PLANE
        self._is_scenery = layers[is_large].any(axis=0)
        self._is_foreground = is_visible & ~self._is_scenery
        order = np.argsort(-pixel_counts)
        order = order[~is_large[order] & (pixel_counts[order] >= MIN_LANDMARK_PIXELS)]
        part_ids = np.r_[self._moving_ids, static_ids[order[:MAX_LANDMARK_COUNT]]]
        self._part_layers = np.eye(model.ngeom, dtype=bool)[part_ids]

    def render_parts(self, data: mujoco.MjData) -> RandomRendering:
        model = self._model
        is_hidden = self._rng.random(model.ngeom) < HIDDEN_LANDMARK_PROBABILITY
        is_hidden[self._is_moving] = self._rng.random() < HIDDEN_MECHANISM_PROBABILITY
        is_shown = self._is_foreground & ~is_hidden
        pose = self._sample_camera_pose(data)
        colors = self._render_colors(data, is_shown, pose)
        layers = np.vstack([is_shown, self._part_layers & is_shown])
        masks = self._render_layers(model, data, layers, pose, has_coverage=True)
        coverage = masks[..., :1]

        canonical = self._canonical_data
        canonical.qpos, canonical.mocap_pos = data.qpos, data.mocap_pos
        canonical_masks = self._render_layers(
            self._canonical_model,
            canonical,
            self._part_layers[: self.moving_count],
            field_factor=CANONICAL_FIELD_FACTOR,
        )
        foreground = np.dstack([colors * (coverage > 0), coverage])
        return RandomRendering(foreground, masks[..., 1:], canonical_masks)

    def render_scenery(self, data: mujoco.MjData) -> Image:
        """The floor and the walls alone, under a random appearance and camera pose."""
        return self._render_colors(data, self._is_scenery, self._sample_camera_pose(data))

    def _get_colors(self) -> NDArray[np.float32]:
        model = self._model
        colors = model.geom_rgba.copy()
        uses_material = (model.geom_matid >= 0) & (colors == DEFAULT_RGBA).all(axis=1)
        colors[uses_material] = model.mat_rgba[model.geom_matid[uses_material]]
        return colors

    def _sample_camera_pose(self, data: mujoco.MjData) -> _CameraPose:
        """A translated camera is aimed at the same point, and then rotated."""
        self._camera.update_scene(self._model, data)
        left, right = self._camera.scene.camera
        axes = np.array([left.forward, left.up], float)
        # Half the poses are near the model's own, where precision matters most.
        shift, turn = self._rng.uniform(-1, 1, (2, 3)) * min(2 * self._rng.random(), 1)
        shift *= self._settings.camera_translation
        turn = np.radians(self._settings.camera_rotation) * turn + np.cross(shift, axes[0])
        position = (left.pos + right.pos) / 2 + self._distance * shift
        return _CameraPose(position, axes @ cv2.Rodrigues(turn)[0].T)

    def _render_colors(
        self, data: mujoco.MjData, is_shown: NDArray[np.bool_], pose: _CameraPose
    ) -> Image:
        """Scenery that is not shown is black, so that it still occludes."""
        model = self._model
        rng = self._rng
        colors = self._get_colors()
        _, groups = np.unique(colors[:, :3] @ [1, 17, 289], return_inverse=True)
        is_replaced = (rng.random(model.ngeom) < self._settings.colors)[groups]
        colors[is_replaced, :3] = rng.random((model.ngeom, 3))[groups[is_replaced]]
        colors[:, :3] += COLOR_STD * rng.standard_normal((model.ngeom, 3))
        colors[~is_shown] = 0
        colors[self._is_scenery, 3] = 1
        shows_scenery = is_shown is self._is_scenery
        with _restore_appearance(model):
            model.geom_rgba[:] = colors.clip(0, 1)
            if shows_scenery:
                model.site_rgba[:] = model.tendon_rgba[:] = 0
            self._camera.update_scene(model, data)
        scene = self._camera.scene
        if rng.random() < self._settings.lighting:
            direction = pose.axes[0] + rng.normal(0, 0.7, 3) - [0, 0, rng.uniform(0, 1.5)]
            tints = rng.uniform(0.75, 1, (2, 3))
            ambient, diffuse = tints * [[rng.uniform(0.15, 0.7)], [rng.uniform(0.2, 0.9)]]
            _set_light(scene, ambient, diffuse, direction / np.linalg.norm(direction))
        _set_camera(scene, pose)
        return self._camera.draw_scene({"SKYBOX": shows_scenery, "HAZE": shows_scenery})

    def _render_layers(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        layers: NDArray[np.bool_],
        pose: _CameraPose | None = None,
        has_coverage: bool = False,
        field_factor: float = 1,
    ) -> Image:
        """One antialiased mask for each row of geoms in `layers`. None occludes another.

        With `has_coverage`, the first mask also shows sites and tendons, and scenery occludes it.
        """
        images = [np.zeros((*self._camera.shape[:2], 0), np.uint8)]
        for start in range(0, len(layers), 3):
            channels = layers[start : start + 3].T
            with _restore_appearance(model):
                model.geom_matid[:] = model.site_matid[:] = model.tendon_matid[:] = -1
                model.geom_rgba[:] = 0
                model.geom_rgba[:, : channels.shape[1]] = channels
                model.geom_rgba[:, 3] = ADDITIVE_ALPHA * channels.any(axis=1)
                is_coverage = has_coverage and not start
                for colors in (model.site_rgba, model.tendon_rgba):
                    colors[:] = (colors[:, 3:] > 0) * is_coverage * [1, 0, 0, ADDITIVE_ALPHA]
                if is_coverage:
                    model.geom_rgba[self._is_scenery, 3] = 1
                self._camera.update_scene(model, data)
            scene = self._camera.scene
            _set_light(scene, np.ones(3), np.zeros(3), np.array([0, 0, -1]))
            _set_camera(scene, pose, field_factor)
            flags = {"ADDITIVE": True, "SKYBOX": False, "HAZE": False}
            images.append(self._camera.draw_scene(flags)[..., : channels.shape[1]])
        return np.dstack(images)


def _select_moving_geoms(model: mujoco.MjModel, geom_ids: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each body's largest geom first, and then the geoms farthest from their body's origin."""
    by_size = geom_ids[np.argsort(-model.geom_rbound[geom_ids], kind="stable")]
    _, first_indices = np.unique(model.geom_bodyid[by_size], return_index=True)
    others = np.delete(by_size, first_indices)
    others = others[np.argsort(-np.linalg.norm(model.geom_pos[others], axis=1), kind="stable")]
    return np.r_[by_size[first_indices[::-1]], others][:MAX_MOVING_COUNT]


@contextmanager
def _restore_appearance(model: mujoco.MjModel) -> Iterator[None]:
    saved = {name: getattr(model, name).copy() for name in APPEARANCE_FIELDS}
    try:
        yield
    finally:
        for name, values in saved.items():
            getattr(model, name)[:] = values


def _set_light(scene: Any, ambient: Any, diffuse: Any, direction: Any) -> None:
    """Replace all lights by a directional one."""
    scene.nlight = 1
    light = scene.lights[0]
    light.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    light.headlight = light.castshadow = 0
    light.dir, light.ambient, light.diffuse, light.specular = (
        direction,
        ambient,
        diffuse,
        diffuse / 5,
    )


def _set_camera(scene: Any, pose: _CameraPose | None, field_factor: float = 1) -> None:
    for eye in scene.camera:
        if pose:
            eye.pos, (eye.forward, eye.up) = pose
        eye.frustum_top *= field_factor
        eye.frustum_bottom *= field_factor
