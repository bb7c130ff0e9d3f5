"""Runs one node: `python -m larp_ros.nodes.main NAME --rig RIG --model DIR [--ros-args ...]`."""

import argparse
import json
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

# Set before NumPy loads. The nodes' arrays are small, so per-process thread pools only contend.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

from rclpy.utilities import remove_ros_args

from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_ros_rig
from larp_ros.data.heap import retain_freed_memory
from larp_ros.nodes.base import NodeOptions
from larp_ros.nodes.graph import (
    CONFIG_ERROR_STATUS,
    CONTROL_NODE_NAMES,
    VIEWER_NAME,
)
from larp_ros.nodes.session import Session
from larp_ros.nodes.transport import prepare_dds

NODE_CLASSES = {
    "sim": "larp_ros.nodes.sim:SimNode",
    "encoder": "larp_ros.nodes.encoder:EncoderNode",
    "latent": "larp_ros.nodes.latent:LatentNode",
    "dynamics": "larp_ros.nodes.dynamics:DynamicsNode",
    "planner": "larp_ros.nodes.planner:PlannerNode",
    "gate": "larp_ros.nodes.gate:GateNode",
    VIEWER_NAME: "larp_ros.nodes.viewer:ViewerNode",
}
"""Each node's `module:Class`. A process imports only its own, so it loads no unused library."""
SHUTDOWN_TIMEOUT = 4
"""Seconds until SIGALRM ends a closed node: the events executor can deadlock in its shutdown."""


def main(argv: Sequence[str]) -> None:
    session = Session()
    # Under `larp run` each node has its own Unix session, where the kernel would discard SIGTSTP.
    signal.signal(signal.SIGTSTP, lambda *_: signal.raise_signal(signal.SIGSTOP))
    retain_freed_memory()
    arguments = _parse_arguments(argv)
    if arguments.parent:
        session.exit_with_parent(arguments.parent)
    try:
        _run_node(arguments, argv, session)
    except LarpError as error:
        print(f"/{arguments.node}: {error}", file=sys.stderr)
        sys.exit(CONFIG_ERROR_STATUS)


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("node", choices=list(NODE_CLASSES))
    parser.add_argument("--rig", required=True, help="a shipped task's name or a rig file")
    parser.add_argument("--model", help="a shipped model's name or a model directory")
    parser.add_argument("--arm", action="store_true", help="arm the gate at the first valid plan")
    parser.add_argument("--memory", type=Path, help="a directory for state that survives a restart")
    parser.add_argument("--parent", type=int, help="the parent's process id; exit when it does")
    parser.add_argument("--network", action="store_true", help="expose a simulation to the network")
    parser.add_argument("--implied", type=json.loads, help="the simulator's rig file keys, as JSON")
    parser.add_argument("--graph-id", default="", help="messages with another id are ignored")
    arguments = parser.parse_args(remove_ros_args(list(argv)))
    # An empty model skips the gate's compatibility check, so it must be given explicitly.
    if arguments.model is None and arguments.node != "sim":
        parser.error(f"--model is required for the node {arguments.node}")
    return arguments


def _run_node(arguments: argparse.Namespace, argv: Sequence[str], session: Session) -> None:
    name = arguments.node
    rig = load_ros_rig(arguments.rig, arguments.implied)
    options = NodeOptions(
        rig=rig,
        model=arguments.model or "",
        session=session,
        should_arm=arguments.arm or bool(rig.simulator),
        state_directory=arguments.memory,
        graph_id=arguments.graph_id,
    )
    prepare_dds(rig, arguments.network, reads_camera=name in ("encoder", VIEWER_NAME))
    node_class = pkgutil.resolve_name(NODE_CLASSES[name])
    with session.open_context(argv, use_events_executor=name in CONTROL_NODE_NAMES):
        node = node_class(options)
        try:
            session.spin(node, lambda: bool(node.config_error))
        finally:
            node.close()
            signal.alarm(SHUTDOWN_TIMEOUT)
        if node.config_error:
            raise LarpError(node.config_error)


if __name__ == "__main__":
    main(sys.argv[1:])
