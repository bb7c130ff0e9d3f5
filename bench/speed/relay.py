"""One node of a chain of rclpy nodes that only forward: python -m bench.speed.relay INDEX"""

import contextlib
import sys

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray

RELAY_COUNT = 5
"""Nodes in the chain, as many as the control graph has."""


def main(index: int) -> None:
    """Node 0 publishes one float per image. The others forward it, with the control graph's QoS."""
    rclpy.init()
    node = rclpy.create_node(f"link{index}", namespace="relay")
    latest_qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    if index == RELAY_COUNT - 1:
        publisher = node.create_publisher(Float64MultiArray, "command", 20)
    else:
        publisher = node.create_publisher(Float64MultiArray, f"link{index + 1}", latest_qos)
    if index == 0:
        command = Float64MultiArray(data=[0.1])
        node.create_subscription(Image, "camera/image_raw", lambda _: publisher.publish(command), 1)
    else:
        node.create_subscription(Float64MultiArray, f"link{index}", publisher.publish, latest_qos)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main(int(sys.argv[1]))
