"""The message of ros2_control's forward command controllers."""

from collections.abc import Sequence
from typing import Any

from larp_ros.commands.base import CommandAdapter


class FloatArrayAdapter(CommandAdapter):
    message_type = "std_msgs/msg/Float64MultiArray"

    def write_message(self, message: Any, command: Sequence[float], time: float) -> None:
        message.data = command

    def read_message(self, message: Any) -> Sequence[float]:
        return list(message.data)
