"""Command adapters, one per message type. None imports rclpy."""

from collections.abc import Collection

from larp_ros.commands.base import CommandAdapter
from larp_ros.config.command import Command
from larp_ros.config.components import COMMANDS


def create_adapter(
    settings: Command, period: float, topic_types: Collection[str] = ()
) -> CommandAdapter:
    """The adapter of `command.type`, or else of one of `topic_types`, or else the default.

    Raises LarpError if `settings` do not suit its message type.
    """
    name = settings.type or find_type_name(topic_types)
    settings = settings.replace_fields(type=name)
    return COMMANDS.get_entry(name).load_class()(settings, period)


def find_type_name(topic_types: Collection[str]) -> str | None:
    """The first `command.type` whose ROS interface name is among `topic_types`."""
    pairs = zip(COMMANDS.names, list_message_types(), strict=True)
    return next((name for name, message_type in pairs if message_type in topic_types), None)


def get_implied_interface(type_name: str | None) -> str | None:
    return COMMANDS.get_entry(type_name).load_class().interface


def list_message_types() -> list[str]:
    """The ROS interface names of all registered adapters."""
    return [entry.load_class().message_type for entry in COMMANDS.entries]
