"""A subscription to the rig's joint states."""

import time
from collections.abc import Callable

from sensor_msgs.msg import JointState

from larp_ros.config.rig import Rig
from larp_ros.control.joints import JointMonitor
from larp_ros.nodes.base import SENSOR_QOS, LarpNode
from larp_ros.nodes.controller_parameters import ControllerParameters


class JointInput:
    def __init__(
        self, node: LarpNode, rig: Rig, callback: Callable[[], None] = lambda: None
    ) -> None:
        """`callback` runs after each message. A rig that needs no joints subscribes to nothing."""
        self.monitor = JointMonitor(rig.joints)
        self._motor_count = rig.command.motor_count
        self._callback = callback
        self._motor_names = rig.command.joints
        needs_pose = rig.command.is_positional and not rig.simulator
        if needs_pose or rig.joints.limits or rig.joints.observe:
            node.create_subscription(JointState, rig.joints.topic, self._on_joint_state, SENSOR_QOS)
        needs_names = needs_pose and not self._motor_names
        self._controller = ControllerParameters(node, rig.command.topic, ["joints"] * needs_names)

    def get_motor_positions(self) -> list[float] | None:
        """In the command's order, or None if unknown. A JointState's own order is arbitrary."""
        motor_names = self._motor_names or self._controller.values.get("joints")
        names = motor_names or self.monitor.names
        if len(names) != self._motor_count or not (motor_names or len(names) == 1):
            return None
        return self.monitor.get_positions(names, time.monotonic())

    def _on_joint_state(self, message: JointState) -> None:
        self.monitor.update_positions(message.name, message.position, time.monotonic())
        self._callback()
