"""Puts a recording's frames and commands on the mechanism's own clock."""

import numpy as np
from numpy.typing import NDArray

from larp_ros.data.signals import Floats

COMPARISON_SECONDS = 2.0
"""The span over which the two clocks are compared. Transport jitter is small beside it."""
MAX_SPEED_ERROR = 0.03
"""A camera's clock keeps within this fraction of the recorder's. A simulator's need not."""
MAX_SPEED_RATIO = 50.0
"""Beyond this factor the stamps are taken to be in a wrong unit, not in simulated time."""
MAX_DUPLICATE_SECONDS = 0.15
MIN_DUPLICATED_FRACTION = 0.1


def has_simulated_stamps(stamps: Floats, arrivals: Floats) -> bool:
    """Whether the header stamps advance at another speed than the recorder's clock."""
    indices = np.unique((arrivals - arrivals[0]) // COMPARISON_SECONDS, return_index=True)[1]
    speeds = np.diff(stamps[indices]) / np.diff(arrivals[indices])
    speeds = speeds[(speeds > 1 / MAX_SPEED_RATIO) & (speeds < MAX_SPEED_RATIO)]
    return len(speeds) > 1 and bool(np.mean(np.abs(speeds - 1) > MAX_SPEED_ERROR) > 0.3)


def accumulate_stamps(stamps: Floats, gap_after_reset: float) -> Floats:
    """Increasing times with the stamps' spacing. Each jump back becomes `gap_after_reset` s."""
    steps = np.diff(stamps, prepend=stamps[0])
    return np.cumsum(np.where(steps < 0, gap_after_reset, steps))


def find_duplicates(
    times: Floats, is_changed: NDArray[np.bool_], is_noisy: bool
) -> NDArray[np.bool_]:
    """Marks the repeats of a driver that publishes frames more than once.

    Such a driver leaves many short runs of equal frames, where a still scene leaves long ones.
    A sensor that `is_noisy` has no other repeats, however few they are.
    """
    run_indices = np.cumsum(is_changed | (np.arange(len(times)) == 0)) - 1
    run_starts = times[np.searchsorted(run_indices, np.arange(run_indices[-1] + 1))]
    run_seconds = np.diff(run_starts, append=times[-1])
    is_duplicate = ~is_changed & (run_seconds[run_indices] < MAX_DUPLICATE_SECONDS)
    duplicated_count = len(np.unique(run_indices[is_duplicate]))
    return is_duplicate & (is_noisy or duplicated_count > MIN_DUPLICATED_FRACTION * len(run_starts))
