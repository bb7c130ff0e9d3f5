"""The node of `larp doctor`. It checks a rig's topics and publishes no command."""

import time
from collections.abc import Iterator

from larp_ros.config.rig import Rig
from larp_ros.control.limits import describe_unreachable_pose
from larp_ros.nodes.base import LarpNode
from larp_ros.nodes.camera import LOSSLESS_QUEUE_DEPTH
from larp_ros.nodes.camera_check import CameraCheck
from larp_ros.nodes.cameras import CameraInputs
from larp_ros.nodes.controller_check import ControllerCheck
from larp_ros.nodes.endpoints import get_controllers, get_publisher_names
from larp_ros.nodes.findings import Finding, create_finding
from larp_ros.nodes.joint_input import JointInput


class Doctor(LarpNode):
    def __init__(self, rig: Rig) -> None:
        super().__init__("doctor")
        self._rig = rig
        self.camera_checks = {name: CameraCheck(self, rig) for name in rig.named_cameras}
        self.cameras = CameraInputs(
            self,
            rig,
            lambda name, frame: self.camera_checks[name].add_frame(frame),
            queue_depth=LOSSLESS_QUEUE_DEPTH,
            should_warn=False,
        )
        self._joints = JointInput(self, rig)
        self._controller = ControllerCheck(self, rig)

    def check_rig(self) -> Iterator[Finding]:
        """Check the cameras, the command topic and the joints, from the messages so far."""
        for name, check in self.camera_checks.items():
            for finding in check.check_camera(self.cameras[name]):
                yield finding._replace(text=self.cameras.format_prefix(name) + finding.text)
        if fault := self.cameras.describe_low_rate():
            yield Finding("FIX", "frames", fault)
        yield from self._check_command_topic()
        if self._rig.joints.limits:
            violation = self._joints.monitor.describe_violation(time.monotonic())
            yield create_finding("joints", violation, "within their limits")
        if self._rig.command.is_positional and not self._rig.simulator:
            yield self._check_pose()
        if self._rig.joints.observe:
            yield self._check_observed_joints()

    def check_goal(self) -> Iterator[Finding]:
        if not self._rig.goal:
            yield Finding("note", "goal", "the rig file names none; add goal: {image: goal.png}")
        for name, path in self._rig.goal_paths.items():
            yield self.camera_checks[name].check_goal(path)

    def _check_observed_joints(self) -> Finding:
        monitor = self._joints.monitor
        names = ", ".join(self._rig.command.joints or monitor.names)
        if monitor.get_positions(self._rig.command.joints or monitor.names, time.monotonic()):
            return Finding("ok", "joints", f"the model observes {names}")
        text = f"joints.observe needs {names or 'joint states'} on {self._rig.joints.topic}"
        return Finding("FIX", "joints", text)

    def _check_command_topic(self) -> Iterator[Finding]:
        topic = self.resolve_topic_name(self._rig.command.topic)
        names = ", ".join(each.node_name for each in get_controllers(self, topic))
        for fault in self._controller.list_faults() or [""]:
            yield create_finding("command", fault, f"{topic} is read by {names}")
        if publishers := get_publisher_names(self, topic):
            text = f"{', '.join(publishers)} publishes {topic}; stop it before you arm the gate"
            yield Finding("note", "command", text)

    def _check_pose(self) -> Finding:
        pose = self._joints.get_motor_positions()
        if pose is None:
            text = (
                f"{self._rig.joints.topic} gives no position for the motors, so the gate arms only "
                "after another node's command. Publish joint states, and set command.joints"
            )
            return Finding("FIX", "pose", text)
        fault = describe_unreachable_pose(self._rig.command, pose, self._rig.period)
        return create_finding("pose", fault, "within the command range")
