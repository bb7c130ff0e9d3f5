"""Operator actions on the mock rig: set its pose, arm and stop the gate, and read diagnostics."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger

from bench.harness import Process, RosTestHarness, compute_pose_error
from bench.mock_rig.node import create_yuyv_message
from bench.mock_rig.topics import COMMAND_TOPIC, FAULT_TOPIC, GROUND_TRUTH_TOPIC, POSE_TOPIC
from bench.mock_rig.world import World

ARM_RETRY_PERIOD = 0.1
"""Interval between requests to arm, in s."""
DRIVING_COMMAND_COUNT = 3
"""Consecutive nonzero commands that show that the planner is driving."""


class Operator:
    """A client of the mock rig and the gate. `harness.start_mock_rig(*arguments)` starts the rig.

    `world` is a local copy with the same appearance, for goal images and the rig file. `truth`,
    `commands` and `diagnostics` log the true joint states, motor commands and /diagnostics.
    """

    def __init__(
        self, harness: RosTestHarness, mechanism: str, style: str, seed: int, delay: float
    ) -> None:
        self.harness = harness
        self.world = World(mechanism, style, seed, delay, 0)
        self.arguments = [mechanism, style, f"--seed={seed}", f"--delay={delay}"]
        self.joint_states = harness.subscribe(JointState, GROUND_TRUTH_TOPIC)
        self.commands = harness.subscribe(Float64MultiArray, COMMAND_TOPIC)
        self.diagnostics = harness.subscribe(DiagnosticArray, "/diagnostics")

    def start_run(self, directory: Path, *options: str) -> Process:
        """Start `larp run` with rig.yaml and model/ in `directory`."""
        return self.harness.start_larp(
            "run", directory / "rig.yaml", "--model", directory / "model", *options
        )

    def get_diagnostic(self, node: str = "/gate") -> str:
        """Return the node's latest diagnostic message, or "" before the first."""
        return str(self._get_status(node).message)

    def get_arming_blocker(self) -> str | None:
        """Return why the gate cannot arm: "" if it can, and None before its first diagnostic."""
        values = self._get_status("/gate").values
        return next((entry.value for entry in values if entry.key == "obstacle"), None)

    def _get_status(self, node: str) -> DiagnosticStatus:
        statuses = (status for array in reversed(self.diagnostics) for status in array.status)
        return next((status for status in statuses if status.name == node), DiagnosticStatus())

    def arm(self) -> None:
        """Call /gate/arm until it succeeds."""

        def try_arming() -> bool:
            self.harness.sleep(ARM_RETRY_PERIOD)
            return bool(self.harness.call_service(Trigger, "/gate/arm").success)

        self.harness.wait_until(try_arming)

    def stop(self) -> None:
        self.harness.call_service(Trigger, "/gate/stop")

    def set_pose(self, pose: Sequence[float]) -> None:
        self.harness.publish(POSE_TOPIC, JointState(position=list(pose)))

    def inject_fault(self, name: str) -> None:
        """Set the camera fault: silent, frozen, covered, moved, or none."""
        self.harness.publish(FAULT_TOPIC, String(data=name))

    def publish_goal(self, pose: Sequence[float]) -> None:
        frame = self.world.render_pose(pose, time.time())
        self.harness.publish("/goal", create_yuyv_message(frame))

    def is_driving(self) -> bool:
        return len(self.commands) > DRIVING_COMMAND_COUNT and all(
            any(command.data) for command in self.commands[-DRIVING_COMMAND_COUNT:]
        )

    def compute_settling_time(
        self, start_time: float, pose: Sequence[float], tolerance: float
    ) -> float:
        """Return the seconds from `start_time` until the pose error stayed within `tolerance`.

        The result is infinite if the latest error exceeds `tolerance`, which is in rad.
        """
        settling_time = math.inf
        samples = zip(reversed(self.joint_states), reversed(self.joint_states.times), strict=True)
        for state, arrival_time in samples:
            if arrival_time < start_time or compute_pose_error(state, pose) > tolerance:
                break
            settling_time = arrival_time - start_time
        return settling_time
