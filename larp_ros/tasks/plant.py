"""A task under domain shift.

The visual shifts are rendered by MuJoCo, and share no code with the training augmentations.
"""

from collections import deque
from typing import Any

import cv2
import gymnasium
import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.config.domain_shift import DomainShiftConfig
from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import Floats
from larp_ros.data.state import remove_dead_band
from larp_ros.tasks.base import Task
from larp_ros.tasks.physics import MujocoTask
from larp_ros.tasks.rendering import mujoco

CAMERA_AXES = {"roll": [0, 0, 1], "pan": [0, 1, 0]}
TINT_RANGE = (0.75, 1.0)
"""Bounds of the gain of each color channel of a light."""
AMBIENT_RANGE = (0.15, 0.6)
"""Bounds of the ambient light's intensity."""
DIFFUSE_RANGE = (0.3, 0.8)
"""Bounds of the diffuse light's intensity."""
TEXTURE_SIZE = 256
"""Width and height, in pixels, at which a background is generated before it is resized."""
DISTRACTOR_COUNT = 6
"""Disks and lines in a background."""


class Plant:
    """Applies actuator, camera and appearance shifts to a task."""

    def __init__(self, task: Task, shift: DomainShiftConfig) -> None:
        self.task = task
        self.shift = shift
        assert isinstance(task.action_space, gymnasium.spaces.Box)
        self._action_space = task.action_space
        self._dead_band = shift.dead_band * task.action_space.high
        self._has_appearance_shift = bool(
            shift.lighting or shift.background or shift.recolored or shift.camera_rotation
        )
        if self._has_appearance_shift:
            model = getattr(task.simulator, "model", None)
            if not isinstance(model, mujoco.MjModel):
                raise LarpError("an appearance shift requires a MuJoCo simulator")
            self._model = model
            _fix_aimed_cameras(model)
            self._nominal_camera_quaternions = model.cam_quat.copy()
            self._nominal_colors = model.geom_rgba.copy()

    def reset(self, seed: int, options: dict[str, Any] | None = None) -> Image:
        """Until the first delayed command takes effect, the one nearest to zero is applied."""
        self._rng = np.random.default_rng([seed, 1])
        idle_command = np.clip(0, self._action_space.low, self._action_space.high)
        self.pending_commands = deque([idle_command] * self.shift.delay)
        image = self.task.reset(seed=seed, options=options)[0]
        if self._has_appearance_shift:
            appearance_seed = (
                seed if self.shift.appearance_seed is None else self.shift.appearance_seed
            )
            self._randomize_appearance(np.random.default_rng([appearance_seed, 2]), image.shape[:2])
            image = self.task.render()
        self.image = self._apply_image_shifts(image)
        return self.image

    def step(self, command: NDArray[np.floating]) -> tuple[Image | None, float, bool]:
        """Return the frame (None if dropped), the reward, and whether the goal is reached."""
        self.pending_commands.append(command)
        action = self.apply_actuator(self.pending_commands.popleft())
        image, reward, _, _, info = self.task.step(action)
        self.image = self._apply_image_shifts(image)
        is_dropped = self._rng.random() < self.shift.frame_loss
        return None if is_dropped else self.image, float(reward), info["is_success"]

    def apply_actuator(self, command: Floats) -> Floats:
        return self.shift.gain * remove_dead_band(command, self._dead_band)

    def invert_actuator(self, action: Floats) -> Floats:
        return action / self.shift.gain + np.sign(action) * self._dead_band

    def render_goal(self) -> Image | None:
        """The goal pose as the camera sees it, if the task has one. It starts a new episode."""
        task = self.task
        if not isinstance(task, MujocoTask) or task.render_goal() is None:
            return None
        return self.reset(0, {"state": np.r_[task.goal_qpos, np.zeros(task.model.nv)]})

    def _randomize_appearance(self, rng: np.random.Generator, shape: tuple[int, ...]) -> None:
        model = self._model
        shift = self.shift
        # Sampled even for a named axis, so that `shift.axis` changes no later sample.
        random_axis = rng.normal(size=3)
        axis = np.array(CAMERA_AXES.get(shift.axis, random_axis), float)
        angle = np.radians(shift.camera_rotation) * rng.choice([-1, 1])
        rotation = np.zeros(4)
        mujoco.mju_axisAngle2Quat(rotation, axis / np.linalg.norm(axis), angle)
        for shifted, nominal in zip(model.cam_quat, self._nominal_camera_quaternions, strict=True):
            mujoco.mju_mulQuat(shifted, nominal, rotation)
        if shift.lighting:
            ambient_tint, diffuse_tint = rng.uniform(*TINT_RANGE, (2, 3))
            model.vis.headlight.ambient = ambient_tint * rng.uniform(*AMBIENT_RANGE)
            model.vis.headlight.diffuse = diffuse_tint * rng.uniform(*DIFFUSE_RANGE)
        if shift.recolored:
            is_moving = model.geom_bodyid > 0
            model.geom_rgba[is_moving, :3] = 1 - self._nominal_colors[is_moving, :3]
        self._background = _generate_background(rng, *shape)

    def _apply_image_shifts(self, image: Image) -> Image:
        """Replace the background and add sensor noise, as configured."""
        pixels = image.astype(float)
        if self.shift.background:
            # The difference between two renderings is each pixel's lit coverage by the planes.
            on_black = self._render_with_planes(0)
            on_white = self._render_with_planes(1)
            pixels = on_black + (on_white - on_black) * self._background
        if self.shift.noise:
            pixels += self._rng.normal(0, self.shift.noise, pixels.shape)
        return np.clip(pixels.round(), 0, 255).astype(np.uint8)

    def _render_with_planes(self, gray_level: float) -> NDArray[np.float64]:
        is_plane = self._model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
        self._model.geom_rgba[is_plane, :3] = gray_level
        return self.task.render().astype(float)


def _fix_aimed_cameras(model: mujoco.MjModel) -> None:
    """MuJoCo ignores the orientation of a camera that is aimed at a body."""
    data = mujoco.MjData(model)
    mujoco.mj_fwdKinematics(model, data)
    targets = model.cam_targetbodyid
    is_static = (targets >= 0) & (model.body_weldid[targets] == 0) & (model.cam_bodyid == 0)
    for index in np.flatnonzero(is_static):
        mujoco.mju_mat2Quat(model.cam_quat[index], data.cam_xmat[index])
        model.cam_mode[index] = mujoco.mjtCamLight.mjCAMLIGHT_FIXED


def _generate_background(rng: np.random.Generator, height: int, width: int) -> NDArray[np.float64]:
    """Return two-color stripes or checks behind disks and lines: (height, width, 3), in [0, 1]."""
    odd_color, even_color = np.clip(
        rng.uniform(60, 220, (2, 1)) + rng.normal(0, 30, (2, 3)), 0, 255
    )
    y, x = np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE] / rng.uniform(12, 60, (2, 1, 1))
    cell_indices = (x + rng.normal() * y // 4) // 1 + rng.integers(2) * (y // 1)
    texture = np.where(cell_indices[..., None] % 2, odd_color, even_color).astype(np.uint8)
    for _ in range(DISTRACTOR_COUNT):
        color = np.clip(rng.uniform(30, 230) + rng.normal(0, 35, 3), 0, 255).tolist()
        start, end = rng.integers(TEXTURE_SIZE, size=(2, 2)).tolist()
        if rng.random() < 0.5:
            cv2.circle(texture, start, int(rng.integers(8, 35)), color, cv2.FILLED)
        else:
            cv2.line(texture, start, end, color, int(rng.integers(2, 7)))
    return cv2.resize(texture, (width, height), interpolation=cv2.INTER_AREA).astype(float) / 255
