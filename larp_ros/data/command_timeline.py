"""Turns recorded command messages into the commands that were in effect."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from larp_ros.commands.base import CommandAdapter
from larp_ros.config.base import LarpError
from larp_ros.data.signals import Floats


def check_command(values: Sequence[float], motor_count: int) -> Floats:
    """Raises LarpError unless there are `motor_count` finite `values`."""
    command = np.array(values)
    if len(command) != motor_count:
        raise LarpError(f"a command has {len(command)} numbers, and the rig {motor_count} motor(s)")
    if not np.isfinite(command).all():
        raise LarpError("a command is not finite")
    return command


class CommandTimeline:
    """A message may schedule later commands, as a trajectory does. The next message drops them."""

    def __init__(self, adapter: CommandAdapter) -> None:
        self._adapter = adapter
        self._schedule: Iterator[tuple[float, Sequence[float]]] = iter(())
        self._next: tuple[float, Sequence[float]] | None = None
        self.rows: list[tuple[float, ...]] = []
        """The time, and then the command."""

    def add_message(self, message: Any, time: float) -> None:
        """Raises LarpError for a message that a controller would reject, and then ignores it."""
        self.advance(time)
        check_command(self._adapter.read_message(message), self._adapter.settings.motor_count)
        previous = self.rows[-1][1:] if self.rows else None
        self._schedule = self._adapter.read_schedule(message, time, previous)
        self._next = next(self._schedule)
        self.advance(time)

    def advance(self, time: float) -> None:
        """Add the scheduled commands up to `time` to `rows`."""
        while self._next and self._next[0] <= time:
            self.rows.append((self._next[0], *self._next[1]))
            self._next = next(self._schedule, None)
