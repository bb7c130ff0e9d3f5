"""A camera subscription that adapts to the driver's message type and QoS."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from larp_ros.config.base import LarpError
from larp_ros.control.camera_health import CameraHealth
from larp_ros.data.clock import get_stamp
from larp_ros.data.images import IMAGE_TYPES
from larp_ros.nodes.base import LarpNode
from larp_ros.nodes.transport import DISCOVERY_TIMEOUT

MESSAGE_CLASSES = dict(zip(IMAGE_TYPES, (Image, CompressedImage), strict=True))
LOSSLESS_QUEUE_DEPTH = 30
"""Queue depth, in frames, for a reader that needs every frame."""
PUBLISHER_POLL_INTERVAL = 0.2
"""Seconds between checks of the publisher's type and reliability."""
HEALTH_CHECK_INTERVAL = DISCOVERY_TIMEOUT + 0.5
"""Seconds between checks of the stream's health. The first comes after discovery has ended."""
HEALTH_WARNING_THROTTLE = 10
"""Minimum seconds between warnings about the stream's health."""
DROP_WARNING_THROTTLE = 2
"""Minimum seconds between warnings about dropped frames."""


class CameraInput:
    """Subscribes with the publisher's type and reliability.

    No fixed QoS suits every driver: only a reliable subscription receives every large frame, and
    it is incompatible with a best-effort publisher.
    """

    def __init__(
        self,
        node: LarpNode,
        topic: str,
        rate: float,
        callback: Callable[[Any], object],
        queue_depth: int = 1,
        should_warn: bool = True,
    ) -> None:
        """`callback` drops a frame by raising LarpError.

        `rate` is the control rate in Hz. `should_warn` logs `get_diagnostic` periodically.
        """
        self._node = node
        self._callback = callback
        self._queue_depth = queue_depth
        self.topic = node.resolve_topic_name(topic)
        self.message_type = ""
        self.is_reliable = False
        self.health = CameraHealth(rate)
        self._subscription = None
        node.create_steady_timer(PUBLISHER_POLL_INTERVAL, self._update_subscription)
        if should_warn:
            node.create_steady_timer(HEALTH_CHECK_INTERVAL, self._log_diagnostic)
        self._update_subscription()

    def get_diagnostic(self) -> str:
        """Why valid frames do not arrive, with the remedy, or ""."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if not publishers:
            image_topics = [
                name
                for name, types in self._node.get_topic_names_and_types()
                if MESSAGE_CLASSES.keys() & types and self._node.count_publishers(name)
            ]
            return (
                f"nothing publishes {self.topic}. Start the camera driver in this ROS_DOMAIN_ID, "
                f"or correct camera.topic; image topics now: {', '.join(image_topics) or 'none'}"
            )
        if publishers[0].topic_type not in MESSAGE_CLASSES:
            return (
                f"{self.topic} is {publishers[0].topic_type}, not an Image or a CompressedImage; "
                "correct camera.topic"
            )
        return self.health.get_diagnostic(time.monotonic(), self.is_reliable)

    def report_drop(self, error: LarpError) -> None:
        self.health.record_drop(time.monotonic(), str(error))
        self._node.get_logger().warning(
            f"dropped a frame: {error}", throttle_duration_sec=DROP_WARNING_THROTTLE
        )

    def _log_diagnostic(self) -> None:
        if diagnostic := self.get_diagnostic():
            self._node.get_logger().warning(
                diagnostic, throttle_duration_sec=HEALTH_WARNING_THROTTLE
            )

    def _on_frame(self, frame: Any) -> None:
        self.health.add_frame(time.monotonic(), get_stamp(frame))
        try:
            self._callback(frame)
        except LarpError as error:
            self.report_drop(error)

    def _update_subscription(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if not publishers or publishers[0].topic_type not in MESSAGE_CLASSES:
            return
        message_type = publishers[0].topic_type
        is_reliable = all(
            publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
            for publisher in publishers
        )
        if message_type == self.message_type and is_reliable == self.is_reliable:
            return
        self.message_type = message_type
        self.is_reliable = is_reliable
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        policy = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=self._queue_depth, reliability=policy)
        self._subscription = self._node.create_subscription(
            MESSAGE_CLASSES[message_type], self.topic, self._on_frame, qos
        )
