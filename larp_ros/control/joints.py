"""The latest position of each joint, and the joints' travel limits."""

import math
from collections.abc import Sequence

from larp_ros.config.rig import Joints

JOINT_STATE_TIMEOUT = 0.5
"""Seconds after which a joint's position is stale."""


class JointMonitor:
    """Joints are matched by name, and may arrive in any order and from several publishers."""

    def __init__(self, joints: Joints) -> None:
        self._joints = joints
        self._samples: dict[str, tuple[float, float]] = {}
        """The position and its arrival time, by joint name."""

    @property
    def names(self) -> list[str]:
        """Every joint name received so far."""
        return list(self._samples)

    def update_positions(
        self, names: Sequence[str], positions: Sequence[float], now: float
    ) -> None:
        for name, position in zip(names, positions, strict=False):
            if math.isfinite(position):
                self._samples[name] = (position, now)

    def get_positions(self, names: Sequence[str], now: float) -> list[float] | None:
        """Return the positions in the order of `names`, or None if any is missing or stale."""
        samples = [self._samples.get(name, (math.nan, -math.inf)) for name in names]
        if not samples or any(now - time > JOINT_STATE_TIMEOUT for _, time in samples):
            return None
        return [position for position, _ in samples]

    def describe_violation(self, now: float) -> str:
        """Describe the first limited joint that is out of range or unknown, or return ""."""
        for name, (low, high) in self._joints.limits.items():
            positions = self.get_positions([name], now)
            if positions is None:
                return f"{self._joints.topic} gives no position for joint '{name}'"
            if not low <= positions[0] <= high:
                return f"joint '{name}' is at {positions[0]:.3g}, outside {low:g} to {high:g}"
        return ""
