"""The base class of tasks with continuous actions that MuJoCo simulates and renders."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.config.randomization import Randomization
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.base import Task
from larp_ros.tasks.part_rendering import PartRenderer
from larp_ros.tasks.rendering import Camera, load_scene, mujoco

SCALAR_JOINT_TYPES = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))


class MujocoTask(Task):
    scene: str | Path
    camera: str | None = "camera"
    goal_qpos: NDArray[np.float64] | None = None
    """The pose to reach and hold, if the task has one."""

    def __init__(self, render_mode: str | None = None, **properties: float) -> None:
        self.render_mode = render_mode
        self.model, self.data = load_scene(self.scene)
        self._configure_model()
        self.motor_count = self.model.nu
        self.interface = _detect_interface(self.model)
        self._scalar_joint_ids = np.flatnonzero(np.isin(self.model.jnt_type, SCALAR_JOINT_TYPES))
        self.joint_names = [self.model.joint(index).name for index in self._scalar_joint_ids]
        self.properties = {name: bounds.default for name, bounds in self.property_ranges.items()}
        self.set_properties(**properties)
        self._camera = Camera(self.model, self.camera)
        self._action_low, self._action_high = self.model.actuator_ctrlrange.T.astype(np.float32)
        self.action_space = gymnasium.spaces.Box(self._action_low, self._action_high)
        self.observation_space = gymnasium.spaces.Box(0, 255, self._camera.shape, np.uint8)

    def set_properties(self, **properties: object) -> None:
        super().set_properties(**properties)
        self._apply_properties(**self.properties)
        mujoco.mj_setConst(self.model, mujoco.MjData(self.model))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        """The option `goal_fraction` moves the start that part of the way to any goal pose."""
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        if options and "state" in options:
            state = np.asarray(options["state"])
        else:
            state = self._sample_initial_state()
        if options and "goal_fraction" in options and self.goal_qpos is not None:
            indices = self.model.jnt_qposadr[self._scalar_joint_ids]
            state[indices] += (
                options["goal_fraction"] * (self.goal_qpos - state[: self.model.nq])[indices]
            )
        if state.shape != (self.model.nq + self.model.nv,) or not np.isfinite(state).all():
            raise LarpError(
                f"state must be {self.model.nq} finite position(s) followed by {self.model.nv} "
                f"velocities, got {state}"
            )
        self.data.qpos, self.data.qvel = np.split(state, [self.model.nq])
        return self._camera.capture(self.data), self._get_info()

    def step(self, action: NDArray[np.floating]) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        action = np.ravel(action)
        if action.shape != self._action_low.shape or not np.isfinite(action).all():
            raise LarpError(f"action must be {self.model.nu} finite number(s), got {action}")
        self.data.ctrl = np.clip(action, self._action_low, self._action_high)
        reward = self._simulate_step()
        return self._camera.capture(self.data), reward, False, False, self._get_info()

    def render(self) -> Any:
        return self._camera.capture(self.data)

    def create_part_renderer(self, settings: Randomization, seed: int) -> PartRenderer:
        return PartRenderer(self.model, self._camera, settings, seed)

    def close(self) -> None:
        self._camera.close()

    def _get_info(self) -> dict[str, Any]:
        return {"state": np.ravel(self._get_joint_state()), "is_success": self._is_at_goal()}

    def _get_joint_state(self) -> NDArray[np.float64]:
        """Return the positions and velocities of `joint_names`, shape (2, joint_count)."""
        positions = self.data.qpos[self.model.jnt_qposadr[self._scalar_joint_ids]]
        velocities = self.data.qvel[self.model.jnt_dofadr[self._scalar_joint_ids]]
        return np.stack([positions, velocities])

    def _configure_model(self) -> None:
        """Validate and adjust the MuJoCo model, before the camera is created."""

    def _apply_properties(self, **properties: float) -> None:
        """Write the properties into the MuJoCo model."""

    @abstractmethod
    def _sample_initial_state(self) -> NDArray[np.float64]:
        """Return `qpos` followed by `qvel`, shape (nq + nv,)."""

    @abstractmethod
    def _simulate_step(self) -> float:
        """Simulate one control step and return its reward."""

    @abstractmethod
    def _is_at_goal(self) -> bool: ...


def _detect_interface(model: mujoco.MjModel) -> str:
    """Classify the actuators: a servo has a negative bias gain on position, or on velocity."""
    _, has_position_feedback, has_velocity_feedback = (model.actuator_biasprm[:, :3] < 0).all(
        axis=0
    )
    if has_position_feedback:
        return "position"
    return "velocity" if has_velocity_feedback else "effort"
