"""Push the simulated ball to its target, from the camera's images."""

from larp_ros.nodes.launching import create_launch_description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_launch_description("push")
