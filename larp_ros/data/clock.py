"""Puts each frame on the local clock, whatever the camera's clock says."""

from collections import deque
from typing import Any

from larp_ros.commands.base import read_seconds
from larp_ros.config.base import LarpError

WINDOW_SECONDS = 3.0
"""Long enough to hold a frame with minimal latency, and short enough to follow a clock's drift."""


def get_stamp(message: Any) -> float:
    return read_seconds(message.header.stamp)


class FrameClock:
    """Shifts stamps by the least recent difference between an arrival time and a stamp.

    Stamps have the exact spacing but may come from another machine's clock. Arrival times are local
    but jitter. Training and control both use this, so a measured delay holds in both.
    """

    def __init__(self) -> None:
        self._offsets: deque[tuple[float, float]] = deque()
        """Arrival times and offsets, both increasing: a sliding-window minimum."""
        self._last_stamp = 0.0

    def __call__(self, stamp: float, arrival_time: float) -> float:
        """The frame's local time. Raises LarpError if `stamp` repeats the last one."""
        if not stamp:
            return arrival_time
        if stamp == self._last_stamp:
            raise LarpError("its stamp repeats the last one; the driver must stamp each frame")
        offsets = self._offsets
        if stamp < self._last_stamp:
            offsets.clear()
        self._last_stamp = stamp
        offset = arrival_time - stamp
        while offsets and offsets[-1][1] >= offset:
            offsets.pop()
        offsets.append((arrival_time, offset))
        while offsets[0][0] < arrival_time - WINDOW_SECONDS:
            offsets.popleft()
        return stamp + offsets[0][1]
