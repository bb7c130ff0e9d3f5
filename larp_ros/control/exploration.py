"""The commands with which `larp record` explores a rig."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from larp_ros.config.rig import Rig
from larp_ros.control.excitation import MIN_TRAVERSE_DURATIONS, ChirpSignal, Signal, WaypointSignal
from larp_ros.data.lattice import create_move_commands, sample_random_walk
from larp_ros.data.signals import Floats

RAMP_DURATION = 6.0
"""Seconds from a restart to the full amplitude."""
MAX_CHANGE_FRACTION = 0.5
"""Maximum change of a command in one control step, as a fraction of its range."""


class Exploration(ABC):
    """A source of exploration commands. Each command has shape (motor_count,)."""

    def restart(self, pose: Sequence[float] = ()) -> None:  # noqa: B027
        """Call when the rig has not followed the commands. `pose` is its last command, if known."""

    def observe_command(self, command: Sequence[float]) -> None:  # noqa: B027
        """Call with each command that the gate has applied."""

    @abstractmethod
    def sample_command(self) -> Floats:
        """Return the command for the next control step."""


class ContinuousExploration(Exploration):
    """Scales a signal to the command range, and ramps it up under a rate limit."""

    def __init__(self, rig: Rig, seed: int | None = None) -> None:
        limits = rig.command
        self._period = rig.period
        self._is_positional = limits.is_positional
        self._low = np.array(limits.low)
        self._high = np.array(limits.high)
        self._start_command = np.array(limits.safe_command)
        self._center = (self._low + self._high) / 2 if limits.is_positional else self._start_command
        traverse_duration = MIN_TRAVERSE_DURATIONS[limits.interface]
        change_fraction = min(rig.period / traverse_duration, MAX_CHANGE_FRACTION)
        self._max_change = (self._high - self._low) * change_fraction
        rng = np.random.default_rng(seed)
        self._signal: Signal = ChirpSignal(rig, rng)
        if limits.is_positional:
            self._max_change = self._max_change.clip(max=rig.period * np.array(limits.max_rates))
            max_changes = self._max_change / (self._high - self._center)
            self._signal = WaypointSignal(rig.period, max_changes, rng)
        self.restart()

    def restart(self, pose: Sequence[float] = ()) -> None:
        """Ramp up again: from zero, or for a position interface from `pose`, if it is known."""
        if pose and self._is_positional:
            self._start_command = np.array(pose)
        self._elapsed_time = 0.0
        self._command = self._start_command

    def sample_command(self) -> Floats:
        signal = self._signal.advance()
        extent = np.where(signal > 0, self._high - self._center, self._center - self._low)
        self._elapsed_time += self._period
        ramp = min(self._elapsed_time / RAMP_DURATION, 1) ** 2
        target = self._start_command + ramp * (self._center + signal * extent - self._start_command)
        self._command = np.clip(
            target, self._command - self._max_change, self._command + self._max_change
        )
        return self._command


class DiscreteExploration(Exploration):
    """A random walk. Each move is repeated until the gate, which waits for settling, applies it."""

    def __init__(self, rig: Rig, seed: int | None = None) -> None:
        self._commands = create_move_commands(rig.command.motor_count).astype(float)
        self._moves = sample_random_walk(rig.command.motor_count, np.random.default_rng(seed))
        self.advance()

    def observe_command(self, command: Sequence[float]) -> None:
        if any(command):
            self.advance()

    def advance(self) -> None:
        """Continue with the next move."""
        self._move = next(self._moves)

    def sample_command(self) -> Floats:
        return self._commands[self._move]
