"""The message of ros2_control's joint_trajectory_controller."""

import math
import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from larp_ros.commands.base import CommandAdapter, read_seconds, write_seconds
from larp_ros.config.base import LarpError
from larp_ros.config.command import Command

POINT_CLASS = "trajectory_msgs.msg:JointTrajectoryPoint"
MAX_START_DELAY = 60.0
"""Seconds. A stamp that is further ahead of its arrival is from another clock."""


class JointTrajectoryAdapter(CommandAdapter):
    """A command is the pose to reach one control period after it is sent."""

    message_type = "trajectory_msgs/msg/JointTrajectory"
    interface = "position"

    def __init__(self, settings: Command, period: float) -> None:
        super().__init__(settings, period)
        if not settings.joints:
            raise LarpError(
                f"{settings.topic} takes a JointTrajectory, so command.joints must name the joint "
                "of each entry of command.low"
            )
        self._joints = settings.joints

    def write_message(self, message: Any, command: Sequence[float], time: float) -> None:
        """The stamp stays zero, which starts on arrival. A late stamped one would be rejected."""
        point = pkgutil.resolve_name(POINT_CLASS)(positions=command)
        write_seconds(point.time_from_start, self.period)
        message.joint_names = self._joints
        message.points = [point]

    def read_message(self, message: Any) -> Sequence[float]:
        """The final pose."""
        return self._read_poses(message)[-1]

    def read_schedule(
        self, message: Any, time: float, previous: Sequence[float] | None
    ) -> Iterator[tuple[float, Sequence[float]]]:
        """Samples the linear interpolation from `previous` through the trajectory's points."""
        poses = self._read_poses(message)
        start_delay = read_seconds(message.header.stamp) - time
        start_delay = start_delay if 0 < start_delay < MAX_START_DELAY else 0
        offsets = [start_delay + read_seconds(point.time_from_start) for point in message.points]
        if (np.diff(offsets) <= 0).any():
            raise LarpError("a trajectory's time_from_start does not increase")
        if not np.isfinite(poses).all():
            raise LarpError("a command is not finite")
        if previous is not None and offsets[0] > 0:
            poses.insert(0, list(previous))
            offsets.insert(0, 0.0)
        step_count = max(math.ceil(round(offsets[-1] / self.period, 3)), 1)

        def sample_pose(offset: float) -> list[float]:
            return [float(np.interp(offset, offsets, each)) for each in zip(*poses, strict=True)]

        return (
            (time + step * self.period, sample_pose((step + 1) * self.period))
            for step in range(step_count)
        )

    def _read_poses(self, message: Any) -> list[list[float]]:
        """Each point's positions, in the order of `command.joints`. Other joints are ignored."""
        names = list(message.joint_names)
        if missing := [name for name in self._joints if name not in names]:
            raise LarpError(f"a trajectory has the joints {names}, and not {missing}")
        if {len(point.positions) for point in message.points} != {len(names)}:
            raise LarpError("a trajectory has no points, or not one position for each joint")
        indices = [names.index(name) for name in self._joints]
        return [[float(point.positions[index]) for index in indices] for point in message.points]
