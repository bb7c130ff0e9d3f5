"""The gate's rules that differ between command interfaces. Times are seconds on a steady clock."""

import math
from collections.abc import Sequence

from larp_ros.config.rig import Rig
from larp_ros.control.limits import (
    clip_to_range,
    clip_to_rate,
    describe_unreachable_pose,
    limit_command,
)

MIN_STEP_MAGNITUDE = 0.5
"""Magnitude that an action must exceed to become a step."""


class GateInterface:
    """The rules for effort and velocity, which the other interfaces specialize."""

    is_self_holding = False
    """Whether the controller stays in place without commands, so that it needs no stop command."""

    def __init__(self, rig: Rig) -> None:
        self._limits = rig.command
        self._period = rig.period
        self.initial_command: list[float] | None = rig.command.safe_command
        """The command in effect before the gate sends one, or None if it is unknown."""
        self.rest_pose: list[float] | None = None
        """The position to approach after a stop, if any."""

    def describe_pose_fault(self, pose: Sequence[float] | None) -> str:
        """Return why the gate cannot arm at `pose`, or ""."""
        return ""

    def compute_start_command(
        self, pose: Sequence[float], previous: Sequence[float] | None, elapsed: float
    ) -> list[float]:
        """Return the command to arm with at `pose`, `elapsed` seconds after command `previous`."""
        return self._limits.safe_command

    def compute_command(
        self,
        action: Sequence[float],
        previous: Sequence[float],
        elapsed: float,
        image_time: float,
        now: float,
    ) -> list[float]:
        """Return the command for `action`, which was planned from a frame of `image_time`."""
        return limit_command(self._limits, action, previous, elapsed)


class PositionInterface(GateInterface):
    """Starts from the current pose, since any other command would be a discontinuity."""

    is_self_holding = True

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        # Only a simulator is known to apply the safe command until the first one arrives.
        if not rig.simulator:
            self.initial_command = None
        self.rest_pose = rig.command.safe

    def describe_pose_fault(self, pose: Sequence[float] | None) -> str:
        if pose:
            return describe_unreachable_pose(self._limits, pose, self._period)
        return (
            "the current pose is unknown. Publish joint states and name the motors' joints in "
            "command.joints, or send one command on command.topic"
        )

    def compute_start_command(
        self, pose: Sequence[float], previous: Sequence[float] | None, elapsed: float
    ) -> list[float]:
        if previous is not None:
            pose = clip_to_rate(self._limits, pose, previous, elapsed)
        return clip_to_range(self._limits, pose)


class StepInterface(GateInterface):
    """Sends one whole step of one motor, then none until a frame shows that it has settled."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        assert rig.command.settle is not None
        self._settling_duration = rig.command.settle
        self._settled_time = -math.inf

    def compute_command(
        self,
        action: Sequence[float],
        previous: Sequence[float],
        elapsed: float,
        image_time: float,
        now: float,
    ) -> list[float]:
        command = [0.0] * len(action)
        motor_index = max(range(len(action)), key=lambda index: abs(action[index]))
        if image_time > self._settled_time and abs(action[motor_index]) > MIN_STEP_MAGNITUDE:
            command[motor_index] = math.copysign(1, action[motor_index])
            self._settled_time = now + self._settling_duration
        return command


INTERFACE_CLASSES = {
    "effort": GateInterface,
    "velocity": GateInterface,
    "position": PositionInterface,
    "step": StepInterface,
}
"""By `command.interface`."""
