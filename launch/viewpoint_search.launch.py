"""Turn a simulated object until the camera sees the goal image."""

from larp_ros.nodes.launching import create_launch_description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_launch_description("turntable")
