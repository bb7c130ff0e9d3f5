"""A user's MJCF file as a task: from a random pose, reach the goal pose and hold it."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError, get_choice
from larp_ros.config.simulator import Simulator, Tolerance
from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import Floats
from larp_ros.tasks.physics import MujocoTask
from larp_ros.tasks.rendering import configure_fast_rendering, find_element, mujoco

GOAL_TOLERANCE = 0.05
"""Largest error of a joint at the goal, as a fraction of its range."""
UNLIMITED_SLIDE_RANGE = 1.0
"""Meters of travel assumed for a slide joint without limits."""


class MjcfTask(MujocoTask):
    """The reward, used only for scoring, is minus the largest normalized joint error."""

    goal_qpos: NDArray[np.float64]

    def __init__(self, settings: Simulator, period: float, image_size: int) -> None:
        assert settings.mjcf
        self.scene = settings.mjcf
        self.camera = settings.camera
        self._image_size = image_size
        goal = settings.goal
        self.period = period
        super().__init__()
        model = self.model
        self._substep_count = math.ceil(round(period / model.opt.timestep, 6))
        model.opt.timestep = period / self._substep_count
        if goal or mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "goal") >= 0:
            self.goal_qpos = find_element(model, "key", goal or "goal").qpos.copy()
        else:
            self.goal_qpos = model.qpos0.copy()
        joint_ids = self._scalar_joint_ids
        is_limited = model.jnt_limited[joint_ids].astype(bool)
        self._is_periodic = ~is_limited & (model.jnt_type[joint_ids] == mujoco.mjtJoint.mjJNT_HINGE)
        self._qpos_indices = model.jnt_qposadr[joint_ids]
        half_ranges = np.where(self._is_periodic, math.pi, UNLIMITED_SLIDE_RANGE / 2)
        default_ranges = model.qpos0[self._qpos_indices, None] + np.outer(half_ranges, [-1, 1])
        self._ranges = np.where(is_limited[:, None], model.jnt_range[joint_ids], default_ranges)
        self._start_ranges = self._ranges.copy()
        if self.interface == "position":  # A servo's joint starts where a command can hold it.
            for index in np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT):
                is_driven = (joint_ids == model.actuator_trnid[index, 0]) & ~is_limited
                reach = model.actuator_ctrlrange[index] / model.actuator_gear[index, 0]
                self._start_ranges[is_driven] = np.sort(reach)
        self._goal_data = mujoco.MjData(model)
        self._goal_data.qpos = self.goal_qpos
        self._tolerance = settings.tolerance
        self._compute_goal_error()  # Refuses an unknown name now.

    def render_goal(self) -> Image:
        return self._camera.capture(self._goal_data)

    def _configure_model(self) -> None:
        model = self.model
        if not model.nu:
            raise LarpError(f"{self.scene} has no actuator; add one with a ctrlrange")
        unlimited_ids = np.flatnonzero(~model.actuator_ctrllimited.astype(bool)).tolist()
        if unlimited_ids:
            names = ", ".join(
                model.actuator(index).name or f"number {index + 1}" for index in unlimited_ids
            )
            raise LarpError(f"{self.scene}: give a ctrlrange to the actuator(s) {names}")
        configure_fast_rendering(model, self._image_size)

    def _sample_initial_state(self) -> NDArray[np.float64]:
        positions = self.model.qpos0.copy()
        positions[self._qpos_indices] = self.np_random.uniform(*self._start_ranges.T)
        return np.r_[positions, np.zeros(self.model.nv)]

    def _simulate_step(self) -> float:
        mujoco.mj_step(self.model, self.data, self._substep_count)
        if self.data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
            raise LarpError(f"{self.scene} became unstable; shorten its timestep, or add damping")
        return -self._compute_goal_error()

    def _is_at_goal(self) -> bool:
        return self._compute_goal_error() <= GOAL_TOLERANCE

    def _compute_goal_error(self) -> float:
        offsets = (self.data.qpos - self.goal_qpos)[self._qpos_indices]
        offsets = np.where(self._is_periodic, (offsets + math.pi) % math.tau - math.pi, offsets)
        if self._tolerance:
            return GOAL_TOLERANCE * max(self._compute_named_errors(self._tolerance, offsets))
        errors = list(np.abs(offsets) / np.ptp(self._ranges, axis=1))
        spatial_joint_ids = np.setdiff1d(np.arange(self.model.njnt), self._scalar_joint_ids)
        errors += map(self._compute_spatial_error, spatial_joint_ids.tolist())
        return float(max(errors, default=0))

    def _compute_named_errors(self, tolerance: Tolerance, offsets: Floats) -> Iterator[float]:
        """Each error over its tolerance. `offsets` are those of the hinge and slide joints."""
        offsets_by_name = dict(zip(self.joint_names, offsets.tolist(), strict=True))
        for name, limit in tolerance.joints.items():
            yield abs(get_choice(offsets_by_name, name, "hinge or slide joint")) / limit
        for data in (self.data, self._goal_data):  # A property may have changed the geometry.
            mujoco.mj_kinematics(self.model, data)
        for element_type, limits in (("body", tolerance.bodies), ("site", tolerance.sites)):
            for name, limit in limits.items():
                index = find_element(self.model, element_type, name).id
                actual, goal = (
                    getattr(data, element_type)(index).xpos for data in (self.data, self._goal_data)
                )
                yield math.dist(actual, goal) / limit

    def _compute_spatial_error(self, joint_id: int) -> float:
        """Return the larger of a free or ball joint's errors in meters and in revolutions."""
        start = self.model.jnt_qposadr[joint_id]
        actual = self.data.qpos[start:]
        goal = self.goal_qpos[start:]
        distance = 0.0
        if self.model.jnt_type[joint_id] == mujoco.mjtJoint.mjJNT_FREE:
            distance = math.dist(actual[:3], goal[:3])
            actual = actual[3:]
            goal = goal[3:]
        body_id = self.model.jnt_bodyid[joint_id]
        angle = _compute_visible_angle(self.model, body_id, actual[:4], goal[:4])
        return max(distance, angle / math.tau)


def _compute_visible_angle(
    model: mujoco.MjModel, body_id: int, actual: NDArray[np.float64], goal: NDArray[np.float64]
) -> float:
    """Return the radians between two quaternions, modulo the symmetry of a single round geom."""
    actual = actual / np.linalg.norm(actual)
    goal = goal / np.linalg.norm(goal)
    geom_id = model.body_geomadr[body_id]
    is_single_geom = model.body_geomnum[body_id] == 1 and body_id not in model.body_parentid
    if is_single_geom and not model.geom_pos[geom_id].any():
        geom_type = mujoco.mjtGeom(model.geom_type[geom_id])
        if geom_type == mujoco.mjtGeom.mjGEOM_SPHERE:
            return 0.0
        if geom_type in (mujoco.mjtGeom.mjGEOM_CYLINDER, mujoco.mjtGeom.mjGEOM_CAPSULE):
            axis = _rotate_vector(np.array([0.0, 0.0, 1.0]), model.geom_quat[geom_id])
            cosine = _rotate_vector(axis, actual) @ _rotate_vector(axis, goal)
            return math.acos(min(abs(cosine), 1))
    rotation = np.zeros(3)
    mujoco.mju_subQuat(rotation, actual, goal)
    return float(np.linalg.norm(rotation))


def _rotate_vector(
    vector: NDArray[np.float64], quaternion: NDArray[np.float64]
) -> NDArray[np.float64]:
    rotated = np.zeros(3)
    mujoco.mju_rotVecQuat(rotated, vector, quaternion)
    return rotated
