"""A lab rig's ROS interface, in real time."""

import array
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.context import Context
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, JointState
from std_msgs.msg import Float64MultiArray, Header, String
from trajectory_msgs.msg import JointTrajectory

from bench.lab.episodes import Goal, get_step_count, reset_episode
from bench.lab.external import LabRig, import_scorer
from bench.lab.wrist import WRIST_TOPIC, render_wrist
from larp_ros.config.command import DEFAULT_TWIST_AXES
from larp_ros.data.preprocessing import Image
from larp_ros.nodes.surveyor import LATCHED_QOS

MESSAGE_CLASSES = {
    "float_array": Float64MultiArray,
    "twist_stamped": TwistStamped,
    "joint_trajectory": JointTrajectory,
}


class LabRigNode(Node):
    """Publishes frames and joint states at the rig's rate. Physics runs only during an episode.

    As in the bag, command i follows frame i and first affects frame i + 2. Frame i + 1 is thus
    rendered a period ahead, and published at its stamp without the latency of rendering. That
    buffer replaces the rig's own command queue, so the delay remains one period.
    """

    def __init__(
        self, rig: LabRig, context: Context, message_class: Any, has_wrist_camera: bool = False
    ) -> None:
        """A wrist camera runs at half the rate."""
        scorer = import_scorer()
        # The gate reads the parameter `joints` of the node that the command topic is under.
        super().__init__(scorer.COMMAND_TOPIC.split("/")[1], context=context)
        self._rig = rig
        joint_count = len(rig.get_joint_positions())
        self._joint_names = [rig.model.joint(index).name for index in range(joint_count)]
        if self._joint_names:
            self.declare_parameter("joints", self._joint_names)
        self._declare_limits()
        self._wrist_publisher = None
        if has_wrist_camera:
            self._wrist_publisher = self.create_publisher(CompressedImage, WRIST_TOPIC, 5)
        self._period_count = 0
        self.is_free_running = False
        """Whether physics runs outside an episode."""
        self.reset_episode(0)
        self._image_publisher = self.create_publisher(CompressedImage, scorer.CAMERA_TOPIC, 5)
        self._joint_publisher = self.create_publisher(JointState, "/joint_states", 10)
        self.create_subscription(message_class, scorer.COMMAND_TOPIC, self._on_command, 10)
        self.create_timer(1 / rig.rate, self._run_period)

    def _declare_limits(self) -> None:
        """As a robot does: in robot_description, or in diff_drive_controller's parameters."""
        rig = self._rig
        if not self._joint_names:
            for axis, limit in zip(DEFAULT_TWIST_AXES, rig.high.tolist(), strict=True):
                self.declare_parameter(f"{axis}.max_velocity", limit)
        joints = "".join(
            f'<joint name="{name}" type="revolute"><limit lower="{low}" upper="{high}"/></joint>'
            for name, low, high in zip(self._joint_names, rig.low, rig.high, strict=False)
        )
        publisher = self.create_publisher(String, "/robot_description", LATCHED_QOS)
        publisher.publish(String(data=f"<robot>{joints}</robot>"))

    def render_goal(self) -> dict[str, Image]:
        """The episode's goal images, by camera name."""
        images = {"camera": self._goal.image}
        if self._wrist_publisher:
            images["wrist"] = render_wrist(self._rig, self._goal.configuration)
        return images

    def reset_episode(self, episode_index: int) -> Goal:
        """Pause the rig in the episode's initial state, and return the goal."""
        rig = self._rig
        self._goal = reset_episode(rig, episode_index)
        self._command = rig.pending.pop()
        self._has_new_command = True
        self.is_running = False
        self.step_errors: list[float] = []
        self.max_command_step = 0.0
        """The largest change of one motor's command between messages, in the command's unit."""
        self.missed_command_count = 0
        """Control periods of the episode in which no command arrived."""
        self._render_messages()
        # Frames of the pause must not consume the random numbers of the episode's distractors.
        self._episode_rng, rig.rng = rig.rng, np.random.default_rng()
        return self._goal

    def start_episode(self) -> None:
        self._rig.rng = self._episode_rng
        self.is_running = True

    def _read_command(self, message: Any) -> list[float]:
        """A trajectory's point applies at once. The rig takes one command per period."""
        if isinstance(message, TwistStamped):
            return [message.twist.linear.x, message.twist.angular.z]
        if isinstance(message, JointTrajectory):
            positions = dict(zip(message.joint_names, message.points[0].positions, strict=True))
            return [positions[name] for name in self._joint_names]
        return list(message.data)

    def _on_command(self, message: Any) -> None:
        command = np.array(self._read_command(message))
        step = float(np.abs(command - self._command).max())
        self.max_command_step = max(self.max_command_step, step)
        self._command = command
        self._has_new_command = True

    def _run_period(self) -> None:
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="camera")
        self._image.header = self._joint_state.header = header
        self._joint_publisher.publish(self._joint_state)
        self._image_publisher.publish(self._image)
        if self._wrist_publisher and self._wrist_image:
            self._wrist_image.header = header
            self._wrist_publisher.publish(self._wrist_image)
        self._period_count += 1
        if self.is_running or self.is_free_running:
            self._rig.step(self._command)
        if self.is_running:
            self.missed_command_count += not self._has_new_command
            self._has_new_command = False
            self.step_errors.append(self._rig.get_error(self._goal.position))
            self.is_running = len(self.step_errors) < get_step_count(self._rig)
        self._render_messages()

    def _render_messages(self) -> None:
        self._image = _compress_image(self._rig.render())
        self._wrist_image = None
        if self._wrist_publisher and self._period_count % 2:
            self._wrist_image = _compress_image(render_wrist(self._rig, self._rig.data.qpos))
        positions = self._rig.get_joint_positions().tolist()
        self._joint_state = JointState(name=self._joint_names, position=positions)


def _compress_image(image: Image) -> CompressedImage:
    payload = cv2.imencode(".jpg", image[..., ::-1])[1]
    return CompressedImage(format="jpeg", data=array.array("B", payload.tobytes()))
