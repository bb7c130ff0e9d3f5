"""A small process that sends the stop command if /gate dies, hangs or is suspended.

DDS can take seconds to match a new publisher, so this one creates its publisher at the start. It
publishes only when the gate has missed a deadline.
"""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable

import rclpy
from rclpy.signals import SignalHandlerOptions

from larp_ros.commands import create_adapter
from larp_ros.commands.base import CommandAdapter
from larp_ros.config.command import Command
from larp_ros.nodes.command_codec import CommandCodec

NODE_PREFIX = "_deadman_"
MAX_MESSAGE_BYTES = 4096
"""Upper bound on the size of one heartbeat."""
QUEUE_DEPTH = 20
"""History depth of the command publisher, in messages."""


class Deadman:
    """The gate's handle to the process. Its socket closes on any exit of the gate."""

    def __init__(
        self, topic: str, adapter: CommandAdapter, repeat_count: int, interval: float
    ) -> None:
        """Start the process.

        Args:
            topic: The resolved name of the command topic.
            adapter: The gate's own, from which the process creates a copy.
            repeat_count: How often the stop command is sent after a failure.
            interval: Seconds between those repeats.
        """
        self._socket, child_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        arguments = [
            topic,
            adapter.settings.model_dump_json(),
            adapter.period,
            repeat_count,
            interval,
        ]
        command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
        with child_socket:
            # In its own session, no signal to the gate's process group reaches it.
            self._process = subprocess.Popen(
                command, stdin=child_socket.fileno(), start_new_session=True
            )
        self.node_name = f"{NODE_PREFIX}{self._process.pid}"

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send_heartbeat(self, stop_command: list[float] | None, deadline: float) -> None:
        """`stop_command` is sent unless the next heartbeat comes by `deadline` (monotonic)."""
        # The gate must neither block on the deadman process nor fail when it has exited.
        with contextlib.suppress(ConnectionError, BlockingIOError):
            self._socket.send(json.dumps([stop_command, deadline]).encode())

    def close(self) -> None:
        self._socket.close()
        self._process.send_signal(signal.SIGCONT)
        self._process.wait()


def watch_heartbeats(
    publish: Callable[[list[float]], None], repeat_count: int, interval: float
) -> None:
    """Read heartbeats from standard input. Publish the stop command on a timeout or on EOF."""
    command: list[float] = []
    deadline = 0.0
    remaining_count = 0
    while True:
        timeout = max(deadline - time.monotonic(), 0) if remaining_count else None
        if not select.select([sys.stdin], [], [], timeout)[0]:
            publish(command)
            remaining_count -= 1
            deadline = time.monotonic() + interval
        elif heartbeat := os.read(sys.stdin.fileno(), MAX_MESSAGE_BYTES):
            command, deadline = json.loads(heartbeat)
            remaining_count = repeat_count if command else 0
        else:
            break
    for _ in range(remaining_count):
        publish(command)
        time.sleep(interval)


def main(topic: str, settings_json: str, period: str, repeat_count: str, interval: str) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGTSTP):
        signal.signal(signal_number, signal.SIG_IGN)
    codec = CommandCodec(create_adapter(Command.model_validate_json(settings_json), float(period)))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(
        f"{NODE_PREFIX}{os.getpid()}", enable_rosout=False, start_parameter_services=False
    )
    publisher = node.create_publisher(codec.message_class, topic, QUEUE_DEPTH)

    def publish_command(command: list[float]) -> None:
        # This node never spins, so it cannot follow /clock. A zero stamp means the arrival time.
        publisher.publish(codec.create_message(command, time=0))

    watch_heartbeats(publish_command, int(repeat_count), float(interval))
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
