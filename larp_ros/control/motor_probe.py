"""Short test pulses that identify each motor's gain, with a small joint excursion."""

from collections.abc import Generator

import numpy as np

from larp_ros.data.signals import Floats

PULSE_SIGNS = (1, -1, -1, 1)
"""One cycle. It leaves both the velocity and the position of a free mass unchanged."""
PULSE_DURATION = 0.2
"""Seconds of one pulse."""
INITIAL_AMPLITUDE = 0.04
"""As a fraction of half the command range."""
AMPLITUDE_GROWTH = 1.7
"""Factor on the amplitude from one cycle to the next."""
TARGET_EXCURSION = 0.08
"""The amplitude grows until one cycle moves a joint by this fraction of half its travel."""
FINAL_CYCLE_COUNT = 2
"""Cycles at the final amplitude, in alternating directions."""


def probe_motors(motor_count: int, period: float) -> Generator[Floats, Floats]:
    """Yield each control step's command, and receive the joint positions, both in [-1, 1]."""
    pulse_length = max(round(PULSE_DURATION / period), 1)
    for direction in np.eye(motor_count):
        amplitude = INITIAL_AMPLITUDE
        remaining_count = FINAL_CYCLE_COUNT
        while remaining_count:
            positions = []
            for sign in np.repeat(PULSE_SIGNS, pulse_length):
                positions.append((yield sign * amplitude * direction))
            if amplitude == 1 or np.ptp(positions, axis=0).max() > TARGET_EXCURSION:
                remaining_count -= 1
                direction = -direction
            else:
                amplitude = min(AMPLITUDE_GROWTH * amplitude, 1)
