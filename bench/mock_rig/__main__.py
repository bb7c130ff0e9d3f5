"""Run the mock rig as a ROS node: python -m bench.mock_rig pendulum workshop"""

import argparse
import contextlib
import time

import rclpy
from rclpy.executors import ExternalShutdownException

from bench.mock_rig.appearance import STYLES
from bench.mock_rig.mechanisms import MECHANISMS
from bench.mock_rig.node import MockRigNode
from bench.mock_rig.random_teleoperation import generate_commands
from bench.mock_rig.world import World


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mechanism", choices=MECHANISMS)
    parser.add_argument("style", choices=STYLES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0.075, help="command to image, in s")
    parser.add_argument("--teleoperate", action="store_true", help="publish random commands")
    parser.add_argument("--best-effort", action="store_true", help="use sensor QoS for images")
    arguments = parser.parse_args()
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        world = World(
            arguments.mechanism, arguments.style, arguments.seed, arguments.delay, time.time()
        )
        node = MockRigNode(world, arguments.best_effort)
        if arguments.teleoperate:
            node.start_teleoperation(generate_commands(world.mechanism.limit, arguments.seed))
        rclpy.spin(node)


if __name__ == "__main__":
    main()
