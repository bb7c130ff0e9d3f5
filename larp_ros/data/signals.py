"""Resamples signals to control steps. Training and the control loop share these rules."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from itertools import islice
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


def average_held_signal(times: Floats, values: Floats, starts: Floats, duration: float) -> Floats:
    """The mean of a zero-order hold over `duration` seconds from each of `starts`.

    `times` (n,) is sorted, and `values` is (n, size). The first value also holds before its time.
    """
    integrals = np.zeros(values.shape)
    (values[:-1] * (times[1:] - times[:-1])[:, None]).cumsum(axis=0, out=integrals[1:])
    edges = np.array([starts, starts + duration])
    indices = times[1:].searchsorted(edges, side="right")
    at_starts, at_ends = integrals[indices] + values[indices] * (edges - times[indices])[..., None]
    return np.asarray((at_ends - at_starts) / duration)


def find_interpolation_points(times: Floats, queries: Floats) -> tuple[NDArray[np.intp], Floats]:
    """For each query time: the indices of the two `times` around it, and the later one's weight."""
    positions = np.interp(queries, times, np.arange(len(times))).round(4)
    pairs = np.array([np.floor(positions), np.ceil(positions)], np.intp).T
    return pairs, positions % 1


def blend_samples(values: Floats, pairs: NDArray[np.intp], weights: Floats) -> Floats:
    """Interpolate `values` at the result of `find_interpolation_points`."""
    earlier, later = values[pairs.T]
    return np.asarray(earlier + (later - earlier) * weights[:, None])


def interpolate_samples(samples: Sequence[tuple[float, Floats]], queries: Floats) -> Floats:
    """The values of timed `samples` at each of the `queries` (n,), shape (n, size)."""
    times, values = map(np.array, zip(*samples, strict=True))
    return blend_samples(values, *find_interpolation_points(times, queries))


def discard_before(samples: deque[tuple[float, Floats]], time: float) -> None:
    """Drop the timed `samples` that no query from `time` on depends on."""
    while len(samples) > 2 and samples[1][0] < time:
        samples.popleft()


class CommandLog:
    """The commands of the last `retention` seconds. Before the first, `initial` holds."""

    def __init__(self, initial: Sequence[float], retention: float) -> None:
        self.initial = np.array(initial)
        self._retention = retention
        self._samples: deque[tuple[float, Floats]] = deque()

    def add(self, time: float, command: Floats) -> None:
        """A command of the wrong length or with a non-finite value is ignored, as by a motor."""
        if command.shape != self.initial.shape or not np.isfinite(command).all():
            return
        if self._samples and time < self._samples[-1][0]:
            self._samples.clear()
        self._samples.append((time, command))
        discard_before(self._samples, time - self._retention)

    def compute_means(self, starts: Floats, duration: float, until: float = math.inf) -> Floats:
        """The mean command over `duration` from each of `starts`, of those sent before `until`."""
        earliest = starts.min()
        first = bisect_left(self._samples, earliest, key=itemgetter(0))
        stop = bisect_left(self._samples, until, key=itemgetter(0))
        samples = list(islice(self._samples, max(min(first, stop) - 1, 0), stop))
        initial_time = min(earliest, samples[0][0]) if samples else earliest
        times, commands = zip((initial_time, self.initial), *samples, strict=True)
        return average_held_signal(np.array(times), np.array(commands), starts, duration)
