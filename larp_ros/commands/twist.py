"""The messages of mobile bases. Jazzy's diff_drive_controller takes the stamped one."""

from collections.abc import Sequence
from typing import Any

from larp_ros.commands.base import CommandAdapter, write_seconds
from larp_ros.config.base import LarpError
from larp_ros.config.command import Command


class TwistAdapter(CommandAdapter):
    message_type = "geometry_msgs/msg/Twist"
    interface = "velocity"

    def __init__(self, settings: Command, period: float) -> None:
        super().__init__(settings, period)
        if len(settings.twist_axes) != settings.motor_count:
            raise LarpError(
                f"command.low has {settings.motor_count} entries, and command.axes is "
                f"{settings.twist_axes}; name one axis for each entry"
            )
        self._fields = [axis.split(".") for axis in settings.twist_axes]

    def write_message(self, message: Any, command: Sequence[float], time: float) -> None:
        for (vector, component), value in zip(self._fields, command, strict=True):
            setattr(getattr(message, vector), component, value)

    def read_message(self, message: Any) -> Sequence[float]:
        return [getattr(getattr(message, vector), component) for vector, component in self._fields]


class TwistStampedAdapter(TwistAdapter):
    """The controller's timeout runs from the stamp, or from the arrival if the stamp is zero."""

    message_type = "geometry_msgs/msg/TwistStamped"

    def write_message(self, message: Any, command: Sequence[float], time: float) -> None:
        write_seconds(message.header.stamp, time)
        super().write_message(message.twist, command, time)

    def read_message(self, message: Any) -> Sequence[float]:
        return super().read_message(message.twist)
