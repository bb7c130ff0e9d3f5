"""A classical controller that is given the simulator's state: the ceiling of a comparison."""

import copy
import math

import numpy as np
from mujoco import rollout

from larp_ros.data.signals import Floats
from larp_ros.tasks.physics import MujocoTask
from larp_ros.tasks.plant import Plant
from larp_ros.tasks.rendering import mujoco

POSITION_WEIGHT = 400
VELOCITY_WEIGHT = 4
"""Of the squared errors in joint ranges, beside the squared command in half ranges."""
RICCATI_STEPS = 300
NEWTON_STEPS = 3
DIFFERENCE_STEP = 1e-4
CAPTURE_SECONDS = 3.0
CAPTURE_ERROR = 0.03
"""In joint ranges. The regulator takes over once its own rollout ends this near the goal."""
HORIZON_SECONDS = 1.6
SAMPLE_COUNT = 64
KNOT_STEPS = 4
NOISE_SCALES = (0.05, 3)
"""In half ranges."""
MAX_SUBSTEP_COUNT = 3
"""Per control step, in the sampled rollouts."""


class ClassicalController:
    """LQR about the goal. Where that would fail, sampling MPC on the simulator drives towards it.

    It knows the plant's properties, delay, gain and dead band.
    """

    def __init__(self, plant: Plant) -> None:
        task = plant.task
        assert isinstance(task, MujocoTask)
        assert task.goal_qpos is not None
        self._plant = plant
        self._task = task
        self._goal = task.goal_qpos
        model = self._model = task.model
        self._data = mujoco.MjData(model)
        self._substep_count = round(task.period / model.opt.timestep)
        self._coarse_model = copy.copy(model)
        self._coarse_count = min(self._substep_count, MAX_SUBSTEP_COUNT)
        self._coarse_model.opt.timestep = task.period / self._coarse_count
        self._low, self._high = map(plant.apply_actuator, model.actuator_ctrlrange.T)
        self._half_ranges = (self._high - self._low) / 2

        # A quaternion is left out, so a free body's position counts and its orientation does not.
        types = model.jnt_type
        counts = np.select(
            [types == mujoco.mjtJoint.mjJNT_FREE, types == mujoco.mjtJoint.mjJNT_BALL], [3, 0], 1
        )
        joint_ids = np.repeat(np.arange(model.njnt), counts)
        self._indices = np.concatenate(
            [
                start + np.arange(count)
                for start, count in zip(model.jnt_qposadr, counts, strict=True)
            ]
        )
        is_limited = model.jnt_limited[joint_ids].astype(bool)
        self._is_periodic = ~is_limited & (types[joint_ids] == mujoco.mjtJoint.mjJNT_HINGE)
        default_ranges = np.where(self._is_periodic, math.tau, 1)
        self._ranges = np.where(
            is_limited, np.ptp(model.jnt_range[joint_ids], axis=1), default_ranges
        )
        velocity_ranges = np.ones(model.nv)
        velocity_ranges[model.jnt_dofadr[joint_ids]] = self._ranges
        self._weights = np.r_[
            POSITION_WEIGHT / self._ranges**2, VELOCITY_WEIGHT / velocity_ranges**2
        ]
        self._rest_action, self._feedback = self._design_regulator()
        self.reset()

    def reset(self) -> None:
        self._rng = np.random.default_rng(0)
        self._is_captured = False
        horizon = round(HORIZON_SECONDS / self._task.period)
        self._plan = np.tile(self._rest_action, (horizon, 1))

    def act(self, image: object) -> Floats:
        """The command for the task's present state. `image` is not used."""
        state = np.r_[self._task.data.qpos, self._task.data.qvel]
        for command in self._plant.pending_commands:
            state = self._simulate(self._model, state, self._plant.apply_actuator(command))
        self._is_captured = self._is_captured or self._does_regulator_succeed(state)
        action = self._regulate(state) if self._is_captured else self._improve_plan(state)
        return self._plant.invert_actuator(action)

    def _simulate(self, model: mujoco.MjModel, state: Floats, action: Floats) -> Floats:
        data = self._data
        data.qpos, data.qvel, data.ctrl = state[: model.nq], state[model.nq :], action
        mujoco.mj_step(model, data, round(self._task.period / model.opt.timestep))
        return np.r_[data.qpos, data.qvel]

    def _compute_errors(self, states: Floats) -> Floats:
        """The offset from rest at the goal. The last axis holds `qpos` and then `qvel`."""
        offsets = states[..., self._indices] - self._goal[self._indices]
        offsets = np.where(self._is_periodic, (offsets + math.pi) % math.tau - math.pi, offsets)
        return np.concatenate([offsets, states[..., self._model.nq :]], axis=-1)

    def _design_regulator(self) -> tuple[Floats, Floats]:
        """The action that holds the goal, and the feedback matrix."""
        model = copy.copy(self._model)
        model.dof_frictionloss[:] = 0  # Static friction would hide every small effect.
        model.actuator_ctrllimited[:] = 0
        size = len(self._weights)
        columns = np.r_[self._indices, model.nq + np.arange(model.nv)]

        def predict(inputs: Floats) -> Floats:
            state = np.r_[self._goal, np.zeros(model.nv)]
            state[columns] += inputs[:size]
            return self._compute_errors(self._simulate(model, state, inputs[size:]))

        point = np.zeros(size + model.nu)
        for _ in range(NEWTON_STEPS):
            steps = DIFFERENCE_STEP * np.eye(len(point))
            differences = [predict(point + step) - predict(point - step) for step in steps]
            a, b = np.hsplit(np.array(differences).T / (2 * DIFFERENCE_STEP), [size])
            point[size:] -= np.linalg.lstsq(b, predict(point))[0]
        value = np.diag(self._weights)
        for _ in range(RICCATI_STEPS):
            curvature = np.diag(self._half_ranges**-2.0) + b.T @ value @ b
            feedback = np.linalg.solve(curvature, b.T @ value @ a)
            value = np.diag(self._weights) + a.T @ value @ (a - b @ feedback)
            value = (value + value.T) / 2
        return point[size:], feedback

    def _regulate(self, state: Floats) -> Floats:
        action = self._rest_action - self._feedback @ self._compute_errors(state)
        return action.clip(self._low, self._high)

    def _does_regulator_succeed(self, state: Floats) -> bool:
        step_count = round(CAPTURE_SECONDS / self._task.period)
        for step in range(step_count):
            state = self._simulate(self._coarse_model, state, self._regulate(state))
            error = np.abs(self._compute_errors(state)[: len(self._ranges)] / self._ranges).max()
            if step > step_count * 2 / 3 and not error < CAPTURE_ERROR:
                return False
        return True

    def _improve_plan(self, state: Floats) -> Floats:
        horizon, motor_count = self._plan.shape
        noise = self._rng.standard_normal((SAMPLE_COUNT, horizon // KNOT_STEPS + 1, motor_count))
        scales = np.r_[0, np.geomspace(*NOISE_SCALES, SAMPLE_COUNT - 1)][:, None, None]
        noise = (scales * self._half_ranges * noise).repeat(KNOT_STEPS, axis=1)[:, :horizon]
        plans = (self._plan + noise).clip(self._low, self._high)
        initial = np.r_[0, state, np.zeros(self._model.na)]
        controls = plans.repeat(self._coarse_count, axis=1)
        states, _ = rollout.rollout(self._coarse_model, self._data, initial, controls)
        errors = self._compute_errors(states[..., 1 : 1 + len(state)])
        costs = np.sqrt(np.square(errors) @ self._weights) @ np.linspace(0, 1, errors.shape[1])
        best = plans[np.nanargmin(costs)]
        self._plan = np.vstack([best[1:], best[-1:]])
        return best[0]
