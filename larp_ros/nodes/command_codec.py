"""Converts between command vectors and rclpy messages, through the rig's command adapter."""

import pkgutil
from collections.abc import Collection, Sequence
from typing import Any

from larp_ros.commands import create_adapter
from larp_ros.commands.base import CommandAdapter
from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig


class CommandCodec:
    def __init__(self, adapter: CommandAdapter) -> None:
        self.adapter = adapter
        self.message_type = self.adapter.message_type
        """The ROS interface name, as `package/msg/Name`."""
        self.message_class = _import_message_class(self.message_type)

    def create_message(self, command: Sequence[float], time: float) -> Any:
        """`time` is the send time in seconds on the ROS clock."""
        message = self.message_class()
        # With ROS_PYTHON_CHECK_FIELDS=1, a float field's setter rejects an int.
        self.adapter.write_message(message, [float(value) for value in command], time)
        return message

    def read_command(self, message: Any) -> list[float]:
        """Empty for a malformed message. The caller checks the length and finiteness."""
        try:
            return list(self.adapter.read_message(message))
        except LarpError:
            return []


def create_codec(rig: Rig, topic_types: Collection[str] = ()) -> CommandCodec:
    return CommandCodec(create_adapter(rig.command, rig.period, topic_types))


def discover_codec(rig: Rig, endpoints: Sequence[Any]) -> CommandCodec | None:
    """None while the type depends on the command topic's `endpoints`, and there are none."""
    if rig.command.type or rig.simulator:
        return create_codec(rig)
    return create_codec(rig, [each.topic_type for each in endpoints]) if endpoints else None


def _import_message_class(message_type: str) -> Any:
    package, namespace, name = message_type.split("/")
    try:
        return pkgutil.resolve_name(f"{package}.{namespace}:{name}")
    except (ImportError, AttributeError) as error:
        raise LarpError(
            f"cannot import {message_type}, the message type of command.type ({error}). "
            f"Install the ROS package {package}, or change command.type"
        ) from error
