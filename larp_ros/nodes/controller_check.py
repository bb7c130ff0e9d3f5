"""Checks that a controller would follow the rig file's commands, for `larp doctor`."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy

from larp_ros.commands import find_type_name
from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.nodes.base import SENSOR_QOS, LarpNode
from larp_ros.nodes.command_codec import create_codec
from larp_ros.nodes.controller_parameters import ControllerParameters, get_controller_name
from larp_ros.nodes.endpoints import TYPE_REMEDY, get_controllers


class ControllerCheck:
    def __init__(self, node: LarpNode, rig: Rig) -> None:
        self._node = node
        self._rig = rig
        self._topic = node.resolve_topic_name(rig.command.topic)
        self._name = get_controller_name(self._topic).rpartition("/")[2]
        self._state = ""
        self._parameters = ControllerParameters(node, self._topic, ["joints", "interface_name"])
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, SENSOR_QOS)

    def list_faults(self) -> list[str]:
        """Each with its remedy."""
        controllers = get_controllers(self._node, self._topic)
        if not controllers:
            topics = self._node.get_topic_names_and_types()
            candidates = [name for name, types in topics if find_type_name(types)]
            return [
                f"nothing subscribes to {self._topic}. Load the controller, or correct "
                f"command.topic; command topics now: {', '.join(candidates) or 'none'}"
            ]
        faults = (
            self._check_type(controllers),
            self._check_state(),
            self._check_joints(controllers),
        )
        return list(filter(None, faults))

    def _check_type(self, controllers: list[Any]) -> str:
        try:
            codec = create_codec(self._rig, [each.topic_type for each in controllers])
        except LarpError as error:
            return str(error)
        matching = [each for each in controllers if each.topic_type == codec.message_type]
        if not matching:
            actual = controllers[0].topic_type
            return f"{self._topic} takes {actual}, not {codec.message_type}. {TYPE_REMEDY}"
        if {each.qos_profile.durability for each in matching} == {DurabilityPolicy.TRANSIENT_LOCAL}:
            return f"{self._topic}'s subscriber is transient local; make it volatile"
        return ""

    def _check_state(self) -> str:
        """An inactive controller subscribes too, and discards each command."""
        if self._state in ("", "active"):
            return ""
        return (
            f"the controller {self._name} is {self._state}; run `ros2 control "
            f"set_controller_state {self._name} active`"
        )

    def _check_joints(self, controllers: list[Any]) -> str:
        command = self._rig.command
        interface = self._parameters.values.get("interface_name", command.interface)
        if interface != command.interface and not command.is_discrete:
            return (
                f"{self._name} commands {interface}, and command.interface is {command.interface}"
            )
        joints = self._parameters.values.get("joints")
        if joints and len(joints) != command.motor_count:
            return (
                f"{self._name} has the {len(joints)} joint(s) {joints}, and command.low has "
                f"{command.motor_count} entries"
            )
        topic_types = [each.topic_type for each in controllers]
        # Only a trajectory names its joints, so it alone may have them in any order.
        arrange = sorted if find_type_name(topic_types) == "joint_trajectory" else list
        if joints and command.joints and arrange(joints) != arrange(command.joints):
            return f"{self._name} has the joints {joints}, and command.joints is {command.joints}"
        return ""

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        """The controller manager reports each state here. A controller has no service for it."""
        for status in array.status:
            for entry in status.values:
                if entry.key == f"{self._name}.state":
                    self._state = entry.value
