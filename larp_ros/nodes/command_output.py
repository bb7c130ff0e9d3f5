"""The gate's endpoints on the command topic, and its deadman process."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from larp_ros.control.gate import STOP_DURATION, STOP_INTERVAL
from larp_ros.nodes.base import RELIABLE_QOS, SENSOR_QOS, LarpNode
from larp_ros.nodes.command_codec import CommandCodec
from larp_ros.nodes.deadman import Deadman
from larp_ros.nodes.transport import DISCOVERY_TIMEOUT

ECHO_HISTORY_LENGTH = 100
"""The number of sent commands that are kept, to tell their echoes from another node's commands."""


class CommandOutput:
    def __init__(
        self, node: LarpNode, codec: CommandCodec, on_foreign_pose: Callable[[list[float]], None]
    ) -> None:
        """For a position interface, `on_foreign_pose` receives each other node's command."""
        self.codec = codec
        self._on_foreign_pose = on_foreign_pose
        self._recent_commands: deque[list[float]] = deque(maxlen=ECHO_HISTORY_LENGTH)
        settings = codec.adapter.settings
        self._publisher = node.create_publisher(codec.message_class, settings.topic, RELIABLE_QOS)
        if settings.is_positional:
            node.create_subscription(
                codec.message_class, settings.topic, self._on_message, SENSOR_QOS
            )
        self.start_deadman()

    @property
    def is_matched(self) -> bool:
        """Whether a subscriber would receive a command now."""
        return bool(self._publisher.get_subscription_count())

    def start_deadman(self) -> None:
        repeat_count = round(STOP_DURATION / STOP_INTERVAL)
        topic = self._publisher.topic_name
        self.deadman = Deadman(topic, self.codec.adapter, repeat_count, STOP_INTERVAL)
        self.discovery_end_time = time.monotonic() + DISCOVERY_TIMEOUT
        """When the controller has matched the deadman, on the monotonic clock."""

    def publish(self, command: list[float], send_time: float) -> None:
        message = self.codec.create_message(command, send_time)
        self._publisher.publish(message)
        # Stored as its echo will be read, since an adapter may scale or round the values.
        self._recent_commands.append(self.codec.read_command(message))

    def _on_message(self, message: Any) -> None:
        command = self.codec.read_command(message)
        if command not in self._recent_commands:
            self._on_foreign_pose(command)
