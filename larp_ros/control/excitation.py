"""The signals that exploration drives the motors with."""

from abc import ABC, abstractmethod

import numpy as np

from larp_ros.config.rig import Rig
from larp_ros.data.signals import Floats

MIN_TRAVERSE_DURATIONS = {"effort": 0.3, "velocity": 0.4, "position": 2.0}
"""Minimum seconds for a command to cross its whole range, by interface."""
MAX_CYCLES_PER_TRAVERSE = 0.55
"""Maximum frequency, in cycles per minimum traverse duration."""
MIN_STEPS_PER_CYCLE = 6
"""Minimum control steps in one cycle."""
SEGMENT_DURATION_RANGE = (4, 9)
"""Seconds that one chirp lasts."""
LOG_FREQUENCY_RANGE = 1.3
"""Natural logarithm of the ratio between the highest and the lowest start frequency."""
FREQUENCY_FACTORS = (1, 0.3)
"""Factors on the start frequency of a normal and of a slow segment."""
FREQUENCY_FACTOR_PROBABILITIES = (0.85, 0.15)
"""Probabilities of a normal and of a slow segment."""
FREQUENCY_DECAY_RATE = 0.16
"""Exponential decay of the frequency within a segment, in 1/s."""
AMPLITUDES = (0.15, 0.5, 1, 3, 3, 3)
"""Equally likely amplitudes, in half ranges. Above 1, clipping gives a near-square wave."""
BIAS_DEVIATION = 0.12
"""Standard deviation of a segment's constant offset, in half ranges."""
NOISE_DEVIATION = 0.3
"""Standard deviation of the Ornstein-Uhlenbeck noise, in half ranges."""
NOISE_DECAY_FACTOR = 4
"""Decay rate of the noise's autocorrelation, as a multiple of the maximum frequency."""
FULL_EFFORT_FREQUENCY = 0.42
"""Frequency in Hz below which an effort is reduced proportionally."""
MIN_EFFORT_FRACTION = 0.3
"""Lower bound of that reduction."""
MAX_WAYPOINT = 1.1
"""In half ranges. It is clipped, so that some waypoints are at a limit."""
SPEED_FRACTIONS = (0.3, 1.3)
"""Of the maximum speed. They are clipped too."""
DWELL_DURATIONS = (0, 0, 0, 0.3, 0.8)
"""Equally likely seconds of rest at a waypoint."""


class Signal(ABC):
    @abstractmethod
    def advance(self) -> Floats:
        """The value of the next control step: in [-1, 1], shape (motor_count,)."""


class ChirpSignal(Signal):
    """Downward chirps of random duration, frequency and amplitude, for an effort or a velocity.

    A nonlinear oscillator whose natural frequency falls with its amplitude phase-locks to such a
    chirp (autoresonance), so a weak motor reaches large excursions. Low frequencies reach distant
    poses, low amplitudes expose friction, and the added noise makes the delay identifiable.
    """

    def __init__(self, rig: Rig, rng: np.random.Generator) -> None:
        limits = rig.command
        self._period = rig.period
        self._is_effort = limits.interface == "effort"
        self._rng = rng
        self._max_frequency = min(
            MAX_CYCLES_PER_TRAVERSE / MIN_TRAVERSE_DURATIONS[limits.interface],
            rig.rate / MIN_STEPS_PER_CYCLE,
        )
        self._remaining_durations = np.zeros(limits.motor_count)
        self._frequencies = np.zeros(limits.motor_count)
        self._amplitudes = np.zeros(limits.motor_count)
        self._biases = np.zeros(limits.motor_count)
        self._phases = np.zeros(limits.motor_count)
        self._noise = np.zeros(limits.motor_count)

    def advance(self) -> Floats:
        for motor_index in np.flatnonzero(self._remaining_durations <= 0):
            self._start_segment(int(motor_index))
        self._remaining_durations -= self._period
        self._frequencies *= np.exp(-FREQUENCY_DECAY_RATE * self._period)
        self._phases += 2 * np.pi * self._frequencies * self._period
        correlation = np.exp(-NOISE_DECAY_FACTOR * self._max_frequency * self._period)
        innovation = self._rng.normal(size=len(self._noise))
        self._noise = correlation * self._noise + np.sqrt(1 - correlation**2) * innovation
        chirp = self._amplitudes * np.sin(self._phases)
        signal = np.clip(chirp + self._biases + NOISE_DEVIATION * self._noise, -1, 1)
        if self._is_effort:
            # A sustained maximum effort would accelerate a free joint without bound.
            signal *= (self._frequencies / FULL_EFFORT_FREQUENCY).clip(MIN_EFFORT_FRACTION, 1)
        return signal

    def _start_segment(self, motor_index: int) -> None:
        rng = self._rng
        self._remaining_durations[motor_index] = rng.uniform(*SEGMENT_DURATION_RANGE)
        frequency = self._max_frequency * np.exp(-LOG_FREQUENCY_RANGE * rng.random())
        factor = rng.choice(FREQUENCY_FACTORS, p=FREQUENCY_FACTOR_PROBABILITIES)
        self._frequencies[motor_index] = frequency * factor
        self._amplitudes[motor_index] = rng.choice(AMPLITUDES)
        self._biases[motor_index] = rng.normal(0, BIAS_DEVIATION)


class WaypointSignal(Signal):
    """Moves each servo between uniform random positions, at random speeds.

    That covers the poses evenly, and each change of speed makes the delay identifiable.
    """

    def __init__(self, period: float, max_changes: Floats, rng: np.random.Generator) -> None:
        """`max_changes` is each motor's limit for one control step, in half ranges."""
        self._period = period
        self._max_changes = max_changes
        self._rng = rng
        self._values, self._waypoints, self._speeds, self._dwells = np.zeros((4, len(max_changes)))

    def advance(self) -> Floats:
        rng = self._rng
        self._dwells -= self._period * np.isclose(self._values, self._waypoints)
        for index in np.flatnonzero(self._dwells < 0):
            self._waypoints[index] = np.clip(rng.uniform(-MAX_WAYPOINT, MAX_WAYPOINT), -1, 1)
            self._speeds[index] = self._max_changes[index] * min(rng.uniform(*SPEED_FRACTIONS), 1)
            self._dwells[index] = rng.choice(DWELL_DURATIONS)
        self._values = self._waypoints.clip(
            self._values - self._speeds, self._values + self._speeds
        )
        return self._values
