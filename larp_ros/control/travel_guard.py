"""Keeps exploration inside the joints' travel limits, without a prior model of the rig."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from larp_ros.config.rig import Rig
from larp_ros.control.motor_probe import probe_motors
from larp_ros.data.signals import Floats

DERIVATIVE_ORDERS = {"position": 0, "velocity": 1, "effort": 2}
"""The derivative of a joint's position that each interface's command sets."""
MARGIN_FRACTION = 0.15
"""Fraction of the travel at each end that exploration avoids."""
ASSUMED_LATENCY = 0.1
"""Assumed seconds from a command to its effect in the joint states, in addition to one period."""
MAX_COMMAND_AGE = 0.2
"""Maximum age in seconds of the commands in the regression."""
BRAKING_FRACTION = 0.3
"""Fraction of the maximum deceleration that braking relies on."""
SPEED_HORIZON = 3.0
"""Minimum time to reach the margin, in latencies."""
ACCELERATION_HORIZON = 1.5
"""Minimum time to reach the speed bound, in latencies."""
RIDGE_PENALTY = 1e-4
"""L2 regularization of the regression weights."""
MIN_MOTION_FRACTION = 2e-3
"""Motion in two periods, as a fraction of half the travel, below which stiction is assumed."""


class TravelGuard:
    """A control barrier on a linear model, which is fitted online and starts from test pulses.

    Each limited joint's velocity or acceleration is regressed on the recent commands and the
    joints' state. That needs no map from motors to joints, and covers passive joints too. A
    command that would bring a joint into the margin is replaced by the nearest that does not.
    Positions run from -1 to 1 over the travel, and commands are in half ranges.
    """

    def __init__(self, rig: Rig) -> None:
        self._order = DERIVATIVE_ORDERS[rig.command.interface]
        self._low = np.array(rig.command.low)
        self._high = np.array(rig.command.high)
        self._scale = (self._high - self._low) / 2
        low, high = np.array(list(rig.joints.limits.values())).T
        self._center = (low + high) / 2
        self._half_travel = (high - low) / 2
        self._period = rig.period
        self._latency = ASSUMED_LATENCY + rig.period
        self._commands: deque[Floats] = deque(maxlen=round(MAX_COMMAND_AGE / rig.period) + 2)
        self._positions: deque[Floats] = deque(maxlen=3)
        self._gram_matrices: Floats = np.zeros(())
        self._moments: Floats = np.zeros(())
        """The normal equations of each joint's regression."""
        self._probe = probe_motors(rig.command.motor_count, rig.period)
        next(self._probe)
        self.is_probing = self._order > 0
        """Whether test pulses replace the commands. Position commands are bounded, so need none."""

    def filter_command(self, command: Floats, positions: Sequence[float]) -> Floats:
        """Call once per control step. `positions` are those of `joints.limits`, in that order."""
        self._positions.append((np.array(positions) - self._center) / self._half_travel)
        scaled_command = command / self._scale
        if len(self._commands) == self._commands.maxlen:
            self._update_regression()
            if not self.is_probing:
                scaled_command = self._project_command(scaled_command)
        if self.is_probing:
            self.is_probing = False
            with suppress(StopIteration):
                scaled_command = self._probe.send(self._positions[-1])
                self.is_probing = True
        command = (scaled_command * self._scale).clip(self._low, self._high)
        self._commands.append(command / self._scale)
        return command

    def _update_regression(self) -> None:
        history = np.array(self._positions)
        measured = np.diff(history, self._order, axis=0)[-1] / self._period**self._order
        features = np.r_[np.ravel(self._commands), self._compute_passive_terms(history[:-1])]
        is_moving = np.abs(history[-1] - history[-3]) > MIN_MOTION_FRACTION
        outer_product = np.outer(features, features)
        self._gram_matrices = self._gram_matrices + is_moving[:, None, None] * outer_product
        self._moments = self._moments + np.outer(is_moving * measured, features)

    def _project_command(self, command: Floats) -> Floats:
        """Return the command nearest to `command` whose predicted effect is within bounds."""
        history = np.array(self._positions)
        ridge = RIDGE_PENALTY * np.eye(self._moments.shape[1])
        weights = np.linalg.solve(self._gram_matrices + ridge, self._moments[..., None])[..., 0].T
        passive_terms = self._compute_passive_terms(history)
        command_weights = weights[: -len(passive_terms)]
        gains = command_weights.reshape(len(self._commands), len(command), -1).sum(axis=0)
        predicted = command @ gains + passive_terms @ weights[-len(passive_terms) :]
        velocity = (history[-1] - history[-2]) / self._period
        authority = np.abs(gains).sum(axis=0)
        upper = self._compute_bound(history[-1], velocity, authority)
        lower = -self._compute_bound(-history[-1], -velocity, authority)
        return command + (predicted.clip(lower, upper) - predicted) @ np.linalg.pinv(gains)

    def _compute_passive_terms(self, history: Floats) -> Floats:
        """Return a constant and, for effort, position and velocity, for gravity and damping."""
        velocity = (history[-1] - history[-2]) / self._period
        return np.r_[1.0, history[-1], velocity] if self._order == 2 else np.ones(1)

    def _compute_bound(self, position: Floats, velocity: Floats, authority: Floats) -> Floats:
        """Return the maximum derivative that keeps each joint out of its upper margin."""
        max_position = 1 - 2 * MARGIN_FRACTION
        if self._order == 0:
            return np.full(len(position), max_position)
        distance = max_position - position - self._latency * velocity
        max_speed = distance / (SPEED_HORIZON * self._latency)
        if self._order == 1:
            return max_speed
        braking_speed = np.sqrt(2 * BRAKING_FRACTION * authority * np.abs(distance))
        max_speed = np.minimum(max_speed, braking_speed)
        return (max_speed - velocity) / (ACCELERATION_HORIZON * self._latency)
