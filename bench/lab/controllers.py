"""Classical controllers that read a rig's true state. Each yields one command per period."""

import math
from collections.abc import Callable, Iterator

import mujoco
import numpy as np

from bench.lab.external import LabRig
from larp_ros.data.signals import Floats

ARM_INTEGRAL_GAIN = 0.15
"""Fraction of the joint error that is added to the command in each period."""
BALL_GAINS = (1.0, 0.5)
"""Plate tilt per position error, in rad/m, and per velocity, in rad s/m."""
ROVER_GAINS = (2.0, 3.0)
"""Linear and angular velocity per unit of error, in 1/s."""
ROVER_POSITION_TOLERANCE = 0.005
"""Distance along the heading at which the drive ends, in m."""
ROVER_HEADING_TOLERANCE = 0.05
"""Heading error at which the first turn ends, in rad."""
FURUTA_KINETIC_SCALE = 125
"""Squared pendulum speed whose energy equals that of rising from horizontal, in (rad/s)^2."""
FURUTA_ENERGY_GAIN = 0.1
FURUTA_MAX_SWING_TORQUE = 0.08
"""In N m. A larger torque drives the rotor into its limits."""
FURUTA_CENTERING_GAIN = 0.03
"""Torque per rotor angle during the swing-up, in N m/rad."""
FURUTA_BALANCE_ANGLE = 0.4
"""Angle from upright within which LQR replaces the swing-up, in rad."""
FURUTA_STATE_COSTS = (1.0, 10.0, 0.1, 0.1)
"""LQR weights of the rotor and pendulum angles and their velocities."""
FURUTA_TORQUE_COST = 300.0
RICCATI_ITERATION_COUNT = 500
FINITE_DIFFERENCE_STEP = 1e-5


def control_arm(rig: LabRig, goal: Floats) -> Iterator[Floats]:
    """Integral feedback, which cancels the servos' steady-state error under gravity."""
    command = rig.get_rest_command()
    while True:
        command = np.clip(command + ARM_INTEGRAL_GAIN * (goal - rig.data.qpos), rig.low, rig.high)
        yield command


def control_ball_plate(rig: LabRig, goal: Floats) -> Iterator[Floats]:
    """PD control of the ball's position."""
    position_gain, velocity_gain = BALL_GAINS
    while True:
        x, y = position_gain * (goal - rig.data.qpos)[2:4] - velocity_gain * rig.data.qvel[2:4]
        yield np.array([-y, x])


def control_rover(rig: LabRig, goal: Floats) -> Iterator[Floats]:
    """Turn to the goal position, drive there forward or in reverse, turn to the goal heading."""
    linear_gain, angular_gain = ROVER_GAINS

    def compute_errors() -> tuple[float, float]:
        """Return the goal's distance along the heading, and its angle from the nearer direction."""
        x, y, _ = goal - rig.data.qpos
        bearing = math.atan2(y, x) - rig.data.qpos[2]
        return math.hypot(x, y) * math.cos(bearing), math.remainder(bearing, math.pi)

    while abs(angle := compute_errors()[1]) > ROVER_HEADING_TOLERANCE:
        yield np.array([0, angular_gain * angle])
    while abs((errors := compute_errors())[0]) > ROVER_POSITION_TOLERANCE:
        yield np.multiply((linear_gain, angular_gain), errors)
    while True:
        yield np.array([0, angular_gain * math.remainder(goal[2] - rig.data.qpos[2], math.tau)])


def control_furuta(rig: LabRig, goal: Floats) -> Iterator[Floats]:
    """Energy swing-up, then LQR. Both use the state predicted past the one-period delay."""
    data = mujoco.MjData(rig.model)

    def predict_state(state: Floats, command: Floats) -> Floats:
        data.qpos[:], data.qvel[:] = np.split(state, 2)
        data.ctrl[:] = command
        mujoco.mj_step(rig.model, data, round(1 / (rig.rate * rig.model.opt.timestep)))
        return np.concatenate([data.qpos, data.qvel])

    gain = _compute_furuta_gain(predict_state)
    command = rig.get_rest_command()
    while True:
        state = predict_state(np.concatenate([rig.data.qpos - goal, rig.data.qvel]), command)
        state[1] = math.remainder(state[1], math.tau)
        rotor_angle, angle, _, speed = state
        if abs(angle) < FURUTA_BALANCE_ANGLE:
            torque = -gain @ state
        else:
            energy_error = math.cos(angle) + speed**2 / FURUTA_KINETIC_SCALE - 1
            torque = FURUTA_ENERGY_GAIN * energy_error * speed * math.cos(angle)
            torque = np.clip(torque, -FURUTA_MAX_SWING_TORQUE, FURUTA_MAX_SWING_TORQUE)
            torque -= FURUTA_CENTERING_GAIN * rotor_angle
        command = np.clip(torque, rig.low, rig.high)
        yield command


def _compute_furuta_gain(predict_state: Callable[[Floats, Floats], Floats]) -> Floats:
    """Return the discrete LQR gain of `predict_state`, linearized at its equilibrium at zero."""
    state_cost = np.diag(FURUTA_STATE_COSTS)
    perturbations = FINITE_DIFFERENCE_STEP * np.eye(len(state_cost) + 1)
    responses = np.column_stack([predict_state(row[:-1], row[-1:]) for row in perturbations])
    a, b = np.hsplit(responses / FINITE_DIFFERENCE_STEP, [len(state_cost)])
    cost_to_go = state_cost
    for _ in range(RICCATI_ITERATION_COUNT):
        gain = b.T @ cost_to_go @ a / (FURUTA_TORQUE_COST + b.T @ cost_to_go @ b)
        cost_to_go = state_cost + a.T @ cost_to_go @ (a - b @ gain)
    return gain


CONTROLLERS = {
    "arm": control_arm,
    "ball_plate": control_ball_plate,
    "furuta": control_furuta,
    "rover": control_rover,
}
"""By rig name. Each takes the rig and the goal's `qpos`."""
