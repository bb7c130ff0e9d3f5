"""Carry the simulated crane's payload to its goal, from the camera's images."""

from larp_ros.nodes.launching import create_launch_description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_launch_description("crane")
