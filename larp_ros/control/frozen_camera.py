"""Detects a camera that repeats one image, with new stamps, while the motors are driven."""

from collections.abc import Sequence

from larp_ros.config.rig import Rig

MIN_FROZEN_DURATION = 1.0
"""Seconds. This is the maximum delay that training estimates, so no command is still in flight."""
MAX_DRIVE_DURATION = 0.5
"""Effort or velocity without an image change, in seconds at the command limit."""
MAX_POSITION_FRACTION = 0.05
"""Position change without an image change, as a fraction of the command range."""
MAX_STEP_COUNT = 12
"""Steps without an image change. A few may be blocked by a limit or an obstacle."""


class FrozenCameraDetector:
    """A noiseless camera repeats the image of a static scene, so a fault needs excitation too."""

    def __init__(self, rig: Rig) -> None:
        self._limits = rig.command
        self._period = rig.period
        self._update_excitation = (
            self._track_displacement if rig.command.is_positional else self._integrate_magnitude
        )
        self._magnitude_weight = (
            1 / MAX_STEP_COUNT if rig.command.is_discrete else rig.period / MAX_DRIVE_DURATION
        )
        self._change_time = 0.0
        self._first_command: Sequence[float] | None = None
        self._command_count = 0
        self._excitation = 0.0
        """Of the commands since the last image change. From 1, the image must have changed."""

    @property
    def fault(self) -> str:
        if self._excitation < 1 or self._command_count * self._period < MIN_FROZEN_DURATION:
            return ""
        return (
            "the commands produce no change in the image: the camera is frozen, or the "
            "mechanism is blocked or switched off"
        )

    def observe_image(self, change_time: float) -> None:
        """`change_time` is when the image last changed, or 0 if that is unknown."""
        if change_time != self._change_time or not change_time:
            self._change_time = change_time
            self._first_command = None
            self._command_count = 0
            self._excitation = 0.0

    def observe_command(self, command: Sequence[float]) -> None:
        """Call once per control step."""
        self._command_count += 1
        self._update_excitation(command)

    def _track_displacement(self, command: Sequence[float]) -> None:
        self._first_command = self._first_command or command
        rows = zip(command, self._first_command, self._limits.low, self._limits.high, strict=True)
        fraction = max(abs(value - first) / (high - low) for value, first, low, high in rows)
        self._excitation = max(self._excitation, fraction / MAX_POSITION_FRACTION)

    def _integrate_magnitude(self, command: Sequence[float]) -> None:
        rows = zip(command, self._limits.low, self._limits.high, strict=True)
        fraction = max(abs(value) / max(-low, high) for value, low, high in rows)
        self._excitation += fraction * self._magnitude_weight
