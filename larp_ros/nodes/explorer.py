"""Publishes exploration commands as plans, when `larp record` runs without a planner."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np

from larp_ros.config.rig import Rig
from larp_ros.control.exploration import ContinuousExploration, DiscreteExploration
from larp_ros.control.travel_guard import TravelGuard
from larp_ros.data.signals import Floats, discard_before, interpolate_samples
from larp_ros.msg import Applied, Plan, Timing
from larp_ros.nodes.base import LATEST_QOS, RELIABLE_QOS, LarpNode
from larp_ros.nodes.joint_input import JointInput

FOLLOW_TIMEOUT = 0.1
"""Seconds beyond two periods without a followed plan, after which the ramp-up restarts."""
JOINT_HISTORY_DURATION = 0.5
"""Seconds of joint states that are kept."""


class Explorer:
    def __init__(self, node: LarpNode, rig: Rig, timing: Timing) -> None:
        """The caller keeps `timing` up to date with the latest valid frame."""
        self._rig = rig
        self._timing = timing
        self._exploration: ContinuousExploration | DiscreteExploration
        self._on_nonzero_command: Callable[[], None] = lambda: None
        self._guard: TravelGuard | None = None
        if rig.command.is_discrete:
            self._exploration = DiscreteExploration(rig)
            # Each move is repeated until the gate has sent it.
            self._on_nonzero_command = self._exploration.advance
        else:
            self._exploration = ContinuousExploration(rig)
            if rig.joints.limits:
                self._guard = TravelGuard(rig)
        self._joints = JointInput(node, rig, self._on_joint_state)
        self._joint_samples: deque[tuple[float, Floats]] = deque()
        """The arrival time and the limited joints' positions of each joint state."""
        self._last_followed_time = 0.0
        self._plan_publisher = node.create_publisher(Plan, "plan", LATEST_QOS)
        node.subscribe_in_graph(Applied, "applied", self._on_applied, RELIABLE_QOS)
        node.create_steady_timer(rig.period, self._publish_plan)

    @property
    def _is_followed(self) -> bool:
        return time.monotonic() - self._last_followed_time < FOLLOW_TIMEOUT + 2 * self._rig.period

    def _on_joint_state(self) -> None:
        now = time.monotonic()
        if positions := self._joints.monitor.get_positions(list(self._rig.joints.limits), now):
            self._joint_samples.append((now, np.array(positions)))
            discard_before(self._joint_samples, now - JOINT_HISTORY_DURATION)

    def _interpolate_positions(self) -> list[float]:
        """The positions one sample interval ago. The latest sample's age jitters, like motion."""
        interval = (self._joint_samples[-1][0] - self._joint_samples[0][0]) / max(
            len(self._joint_samples) - 1, 1
        )
        query_times = np.array([time.monotonic() - interval])
        return interpolate_samples(self._joint_samples, query_times)[0].tolist()

    def _on_applied(self, applied: Applied) -> None:
        if applied.timing.seen:
            if not self._is_followed:
                self._exploration.restart(applied.command)
            self._last_followed_time = time.monotonic()
        if any(applied.command):
            self._on_nonzero_command()

    def _publish_plan(self) -> None:
        if not self._is_followed or (self._guard and self._guard.is_probing):
            self._exploration.restart()
        if not self._timing.seen:
            return
        action = self._exploration.sample_command()
        if self._guard and self._is_followed and self._joint_samples:
            action = self._guard.filter_command(action, self._interpolate_positions())
        self._plan_publisher.publish(Plan(timing=self._timing, action=action.tolist()))
