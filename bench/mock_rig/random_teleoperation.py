"""Random joystick commands. They imitate an unskilled operator, and stabilize no goal."""

from collections.abc import Iterator, Sequence

import numpy as np

PAUSE_PROBABILITY = 0.25
"""Probability that a pause precedes a segment."""
PAUSE_DURATION_RANGE = (1, 5)
"""Range of a pause's duration, in s."""
PULSE_COUNT_RANGE = (2, 9)
"""Half-open range of the number of pulses in a segment."""
PULSE_DURATION_RANGE = (0.3, 1.1)
"""Range of a segment's mean pulse duration, in s."""
PULSE_JITTER_RANGE = (0.6, 1.4)
"""Range of the ratio of a pulse's duration to the segment's mean."""
AMPLITUDE_RANGE = (0.1, 1.5)
"""Range of a pulse's amplitude, as a fraction of the limit, before it is clipped to 1."""
REVERSAL_PROBABILITY = 0.75
"""Probability that a motor's direction reverses between pulses."""
ACTIVE_PROBABILITY = 0.85
"""Probability that a pulse drives a given motor."""
TRACKING_GAIN = 0.5
"""Fraction of the distance to its target that the joystick moves per command."""
NOISE_STD = 0.03
"""Standard deviation of the joystick noise, as a fraction of the limit."""
COMMAND_INTERVAL_RANGE = (0.02, 0.09)
"""Range of the interval between commands, in s."""


def generate_commands(limit: Sequence[float], seed: int) -> Iterator[tuple[float, list[float]]]:
    """Yield pairs of a duration in s and a command, in segments of mostly alternating pulses."""
    rng = np.random.default_rng(seed)
    motor_count = len(limit)
    joystick = np.zeros(motor_count)
    while True:
        if rng.random() < PAUSE_PROBABILITY:
            joystick = np.zeros(motor_count)
            yield rng.uniform(*PAUSE_DURATION_RANGE), joystick.tolist()
        pulse_duration = rng.uniform(*PULSE_DURATION_RANGE)
        signs = rng.choice([-1, 1], motor_count)
        for _ in range(rng.integers(*PULSE_COUNT_RANGE)):
            signs = np.where(rng.random(motor_count) < REVERSAL_PROBABILITY, -signs, signs)
            target = signs * np.minimum(rng.uniform(*AMPLITUDE_RANGE, motor_count), 1)
            target *= rng.random(motor_count) < ACTIVE_PROBABILITY
            remaining_time = pulse_duration * rng.uniform(*PULSE_JITTER_RANGE)
            while remaining_time > 0:
                noise = rng.normal(0, NOISE_STD, motor_count)
                joystick += TRACKING_GAIN * (target - joystick) + noise
                interval = rng.uniform(*COMMAND_INTERVAL_RANGE)
                remaining_time -= interval
                yield interval, (np.clip(joystick, -1, 1) * limit).round(2).tolist()
