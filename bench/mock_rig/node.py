"""The mock rig's ROS interface, with camera fault injection."""

import array
import time
from collections.abc import Iterator

import numpy as np
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64MultiArray, String

from bench.mock_rig.appearance import Frame
from bench.mock_rig.topics import (
    CAMERA_TOPIC,
    COMMAND_TOPIC,
    FAULT_TOPIC,
    GROUND_TRUTH_TOPIC,
    POSE_TOPIC,
)
from bench.mock_rig.world import FRAME_RATE, World

TELEOPERATION_PERIOD = 0.01
"""Interval at which the node checks whether a teleoperation command is due, in s."""
COVERED_LEVELS = (20, 124)
"""Minimum luma and chroma of a frame with the lens covered, in 8-bit levels."""
COVERED_NOISE_RANGE = 8
"""Range of the uniform noise in a frame with the lens covered, in 8-bit levels."""
MOVED_SHIFT = (12, 20)
"""Vertical and horizontal image shift when the camera has moved, in pixels."""


def create_yuyv_message(frame: Frame) -> Image:
    height, width, _ = frame.shape
    message = Image(height=height, width=width, encoding="yuv422_yuy2", step=2 * width)
    message.data = array.array("B", frame.tobytes())
    return message


class MockRigNode(Node):
    def __init__(self, world: World, is_best_effort: bool) -> None:
        super().__init__("mock_rig")
        self._world = world
        self._fault = "none"
        self._frame = world.render_frame(time.time())
        qos = qos_profile_sensor_data if is_best_effort else 5
        self._image_publisher = self.create_publisher(Image, CAMERA_TOPIC, qos)
        self._joint_publisher = self.create_publisher(JointState, GROUND_TRUTH_TOPIC, 10)
        self.create_subscription(Float64MultiArray, COMMAND_TOPIC, self._on_command, 10)
        self.create_subscription(JointState, POSE_TOPIC, self._on_pose, 10)
        self.create_subscription(String, FAULT_TOPIC, self._on_fault, 10)
        self.create_timer(1 / FRAME_RATE, self._publish_frame)

    def start_teleoperation(self, commands: Iterator[tuple[float, list[float]]]) -> None:
        """Publish `commands`, which are pairs of a duration in s and a command."""
        self._commands = commands
        self._next_command_time = 0.0
        self._command_publisher = self.create_publisher(Float64MultiArray, COMMAND_TOPIC, 10)
        self.create_timer(TELEOPERATION_PERIOD, self._publish_due_command)

    def _on_command(self, command: Float64MultiArray) -> None:
        self._world.send_command(list(command.data), time.time())

    def _on_pose(self, state: JointState) -> None:
        self._world.mechanism.set_position(state.position)

    def _on_fault(self, fault: String) -> None:
        self._fault = fault.data

    def _publish_due_command(self) -> None:
        if time.time() >= self._next_command_time:
            duration, command = next(self._commands)
            self._next_command_time = time.time() + duration
            self._command_publisher.publish(Float64MultiArray(data=command))

    def _publish_frame(self) -> None:
        now = time.time()
        frame = self._world.render_frame(now)
        if self._fault == "covered":
            frame = np.random.default_rng().integers(0, COVERED_NOISE_RANGE, frame.shape, np.uint8)
            frame += np.array(COVERED_LEVELS, np.uint8)
        elif self._fault == "moved":
            frame = np.roll(frame, MOVED_SHIFT, axis=(0, 1))
        if self._fault != "frozen":
            self._frame = frame
        image = create_yuyv_message(self._frame)
        exposure_time = now - self._world.one_way_delay
        image.header.stamp = Time(nanoseconds=round(exposure_time * 1e9)).to_msg()
        if self._fault != "silent":
            self._image_publisher.publish(image)
        mechanism = self._world.mechanism
        self._joint_publisher.publish(
            JointState(name=mechanism.joint_names, position=mechanism.position)
        )
