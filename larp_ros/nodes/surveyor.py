"""The node of `larp init`. It finds a rig's topics and limits, and publishes nothing."""

import math
from pathlib import PurePosixPath
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from larp_ros.commands import find_type_name, get_implied_interface
from larp_ros.config.command import DEFAULT_TWIST_AXES
from larp_ros.config.rig_template import CommandSurvey, RigSurvey
from larp_ros.config.urdf import Range, parse_joint_limits
from larp_ros.data.bag_joints import JOINT_STATE_TYPE
from larp_ros.data.images import decode_image
from larp_ros.nodes.base import LarpNode
from larp_ros.nodes.camera import LOSSLESS_QUEUE_DEPTH, MESSAGE_CLASSES, CameraInput
from larp_ros.nodes.controller_parameters import ControllerParameters, get_controller_name
from larp_ros.nodes.endpoints import get_controllers, get_node_name

LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
TWIST_LIMITS = [(f"{axis}.min_velocity", f"{axis}.max_velocity") for axis in DEFAULT_TWIST_AXES]
"""The parameters of diff_drive_controller. They are NaN unless set."""
PARAMETER_NAMES = ["joints", "interface_name", *(name for pair in TWIST_LIMITS for name in pair)]


class Surveyor(LarpNode):
    def __init__(self) -> None:
        super().__init__("surveyor")
        self._cameras: dict[str, CameraInput] = {}
        self._commands: dict[str, tuple[CommandSurvey, ControllerParameters]] = {}
        self._joint_topics: list[str] = []
        self._description = ""
        self.create_subscription(String, "robot_description", self._on_description, LATCHED_QOS)

    def subscribe_to_topics(self) -> None:
        """Call once, after discovery. Only topics in this node's namespace count."""
        for topic, types in self.get_topic_names_and_types():
            if not PurePosixPath(topic).is_relative_to(self.get_namespace()):
                continue
            controllers = get_controllers(self, topic)
            if MESSAGE_CLASSES.keys() & types and self.count_publishers(topic):
                self._add_camera(topic)
            elif JOINT_STATE_TYPE in types and self.count_publishers(topic):
                self._joint_topics.append(topic)
            elif type_name := find_type_name([each.topic_type for each in controllers]):
                is_own_topic = get_controller_name(topic) in map(get_node_name, controllers)
                survey = CommandSurvey(type_name, is_preferred=is_own_topic)
                self._commands[topic] = (survey, ControllerParameters(self, topic, PARAMETER_NAMES))

    def create_survey(self) -> RigSurvey:
        """Raises LarpError for an invalid robot_description."""
        survey = RigSurvey("the live graph", joint_topics=self._joint_topics)
        for topic, camera in self._cameras.items():
            if camera.health.rate and not camera.health.drop_reason:
                survey.frame_rates[topic] = camera.health.rate
        for topic, (command, parameters) in self._commands.items():
            command.joints = parameters.values.get("joints")
            command.interface = parameters.values.get(
                "interface_name", get_implied_interface(command.type)
            )
            command.ranges = _get_twist_ranges(parameters.values)
            survey.commands[topic] = command
        if self._description:
            survey.joint_limits = parse_joint_limits(self._description)
        return survey

    def _add_camera(self, topic: str) -> None:
        """Decoding drops the frames of a depth camera."""
        self._cameras[topic] = CameraInput(
            self, topic, 1, decode_image, LOSSLESS_QUEUE_DEPTH, should_warn=False
        )

    def _on_description(self, message: String) -> None:
        self._description = message.data


def _get_twist_ranges(values: dict[str, Any]) -> list[Range] | None:
    """As in the controller, an unset minimum is the maximum's negative."""
    ranges = []
    for low_name, high_name in TWIST_LIMITS:
        low, high = (values.get(name, math.nan) for name in (low_name, high_name))
        ranges.append((-high if math.isnan(low) else low, high))
    return ranges if all(0 < high - low < math.inf for low, high in ranges) else None
