"""The interface between command vectors and the messages that a controller takes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from larp_ros.config.base import LarpError
from larp_ros.config.command import Command


class CommandAdapter(ABC):
    """Converts one message type. It reads the messages of rclpy and of rosbags alike."""

    message_type: ClassVar[str]
    """The ROS interface name, as in `std_msgs/msg/Float64MultiArray`."""
    interface: ClassVar[str | None] = None
    """The only `command.interface` that the message can express, if any."""

    def __init__(self, settings: Command, period: float) -> None:
        """`period` is the control period in seconds. Raises LarpError for unsuitable `settings`."""
        if self.interface not in (None, settings.interface):
            raise LarpError(
                f"{settings.topic} takes {self.message_type}, so command.interface must be "
                f"'{self.interface}', not '{settings.interface}'"
            )
        self.settings = settings
        self.period = period

    @abstractmethod
    def write_message(self, message: Any, command: Sequence[float], time: float) -> None:
        """Fill a default-constructed message.

        Args:
            message: An instance of `message_type`.
            command: One value per motor, in the order of `command.low`.
            time: The send time in seconds on the ROS clock, for a stamped message. 0 if unknown.
        """

    @abstractmethod
    def read_message(self, message: Any) -> Sequence[float]:
        """The command in `message`, or LarpError. The caller checks its length and finiteness."""

    def read_schedule(
        self, message: Any, time: float, previous: Sequence[float] | None
    ) -> Iterator[tuple[float, Sequence[float]]]:
        """The times and commands that a recorded `message` stands for, until the next replaces it.

        `time` is its arrival in seconds, and `previous` the command that was then in effect.
        """
        return iter([(time, self.read_message(message))])


def read_seconds(value: Any) -> float:
    """Of a builtin_interfaces Time or Duration."""
    return float(value.sec + value.nanosec / 1e9)


def write_seconds(value: Any, seconds: float) -> None:
    value.sec, value.nanosec = divmod(round(seconds * 1e9), 10**9)
