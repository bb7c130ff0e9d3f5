"""Visualization topics under `view/`, in standard message types."""

import array
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray, Header, MultiArrayDimension, MultiArrayLayout

from larp_ros.data import preprocessing
from larp_ros.data.signals import Floats


class DebugPublisher:
    """Builds its message only while the topic has a subscriber.

    Publish after the control step's output, so that a slow viewer delays no command. The QoS is
    reliable, which matches any subscription, and keeps only the last message, so it never blocks.
    """

    def __init__(self, node: Node, message_class: Any, name: str) -> None:
        self._publisher = node.create_publisher(message_class, f"view/{name}", 1)

    def publish(self, create_message: Callable[[], Any]) -> None:
        if self._publisher.get_subscription_count():
            self._publisher.publish(create_message())


def create_image_message(image: preprocessing.Image, header: Header) -> Image:
    height, width, channel_count = image.shape
    return Image(
        header=header,
        height=height,
        width=width,
        encoding="rgb8" if channel_count == 3 else f"8UC{channel_count}",
        step=channel_count * width,
        data=array.array("B", image.tobytes()),
    )


def create_plan_message(plan: Floats) -> Float64MultiArray:
    """`plan` has the shape (horizon, motor_count)."""
    dimensions = [
        MultiArrayDimension(label="period", size=len(plan), stride=plan.size),
        MultiArrayDimension(label="motor", size=plan.shape[1], stride=plan.shape[1]),
    ]
    return Float64MultiArray(layout=MultiArrayLayout(dim=dimensions), data=plan.ravel().tolist())
