"""Schedules planning at the control rate, on the latest frame."""

import math
import statistics
from collections import deque

from larp_ros.control.gate import STALE_PERIODS
from larp_ros.control.history import LOST_FRAME_PERIODS

INTERVAL_WINDOW_LENGTH = 9
"""Frame intervals over which the median is taken."""
FAST_INTERVAL_PERIODS = 0.9
"""Median frame interval, in control periods, below which planning runs on a timer."""


class ControlScheduler:
    """A camera at the control rate triggers each plan. A faster one is sampled on a timer."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._intervals: deque[float] = deque(maxlen=INTERVAL_WINDOW_LENGTH)
        self._image_time = -math.inf
        self.deadline = math.inf
        """When to call `tick`, unless a frame arrives first."""

    def add_frame(self, image_time: float, now: float) -> bool:
        """Record a frame, and return whether to plan immediately."""
        interval = image_time - self._image_time
        self._image_time = image_time
        is_streaming = 0 < interval < STALE_PERIODS * self._period
        if is_streaming:
            self._intervals.append(interval)
        median_interval = statistics.median(self._intervals) if self._intervals else math.inf
        is_camera_fast = median_interval < FAST_INTERVAL_PERIODS * self._period
        if is_camera_fast and is_streaming and self.deadline < math.inf:
            return False
        self.deadline = now + self._period * (1 if is_camera_fast else LOST_FRAME_PERIODS)
        return True

    def tick(self, now: float) -> bool:
        """Return whether to plan from the frames received so far, which covers one lost frame."""
        is_frame_recent = 0 <= now - self._image_time < STALE_PERIODS * self._period
        if is_frame_recent:
            self.deadline = max(self.deadline + self._period, now + self._period / 2)
        else:
            self.deadline = math.inf
        return is_frame_recent
