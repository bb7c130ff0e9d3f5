"""The range and rate limits of a command. The gate and `Agent` both apply them."""

import math
from collections.abc import Sequence

from larp_ros.config.command import Command


def limit_command(
    limits: Command, action: Sequence[float], previous: Sequence[float], elapsed: float
) -> list[float]:
    """Return the command nearest to `action` that is within the range and rate limits.

    `previous` is the command sent `elapsed` seconds earlier, and must be in range. Each sequence
    has one value per motor.
    """
    command = clip_to_range(limits, clip_to_rate(limits, action, previous, elapsed))
    return [float(round(value)) for value in command] if limits.integer else command


def clip_to_rate(
    limits: Command, action: Sequence[float], previous: Sequence[float], elapsed: float
) -> list[float]:
    rates = limits.max_rates
    if not rates:
        return list(action)
    return [
        min(max(value, start - rate * elapsed), start + rate * elapsed)
        for value, start, rate in zip(action, previous, rates, strict=True)
    ]


def clip_to_range(limits: Command, action: Sequence[float]) -> list[float]:
    return [
        min(max(value, low), high)
        for value, low, high in zip(action, limits.low, limits.high, strict=True)
    ]


def get_stop_command(limits: Command, previous: Sequence[float]) -> list[float]:
    """Return zero, except that a position interface holds the `previous` command."""
    return list(previous) if limits.is_positional else limits.safe_command


def is_valid_command(limits: Command, values: Sequence[float]) -> bool:
    return len(values) == limits.motor_count and all(map(math.isfinite, values))


def describe_unreachable_pose(limits: Command, pose: Sequence[float], period: float) -> str:
    """Return why no command in range is within one `period` of motion from `pose`, or ""."""
    nearest = clip_to_range(limits, pose)
    for index, value in enumerate(clip_to_rate(limits, nearest, pose, period)):
        if value != nearest[index]:
            return (
                f"motor {index + 1} is at {pose[index]:.3g}, outside its command range "
                f"{limits.low[index]:g} to {limits.high[index]:g}; move it into that range first"
            )
    return ""
