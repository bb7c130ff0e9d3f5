"""Control a real rig: rig:=FILE model:=DIR. It starts disarmed, unless arm:=true."""

from larp_ros.nodes.launching import create_launch_description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_launch_description(None)
