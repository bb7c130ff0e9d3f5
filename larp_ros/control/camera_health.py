"""Frame rate and frame loss of a camera stream, with a remedy for each fault."""

import math
from collections import deque

import numpy as np

from larp_ros.config.base import ASSETS
from larp_ros.data.signals import Floats

BEST_EFFORT_REMEDY = (
    "The publisher is best effort, and DDS's buffers may be smaller than one frame. Run `sudo "
    "sysctl net.core.rmem_max=16777216`, or start the camera driver with "
    f"FASTRTPS_DEFAULT_PROFILES_FILE={ASSETS / 'config' / 'large_images.xml'}, or make its "
    "publisher reliable, or use its compressed topic"
)
RELIABLE_REMEDY = "Check the driver's log, and the load on this machine"
WINDOW_FRAME_COUNT = 300
"""Most recent frames that the statistics cover."""
FRAME_TIMEOUT = 2.0
"""Seconds without a frame that count as a fault, and for which a dropped frame is reported."""
RESET_TIMEOUT = 10.0
"""Seconds without a frame after which the statistics restart."""
MAX_LOSS_FRACTION = 0.05
"""Fraction of lost frames that is tolerated."""
MAX_STALL_COUNT = 2
"""Gaps that are tolerated, since load at startup or a simulator reset may cause them."""
MIN_RATE_FRACTION = 0.9
"""Minimum frame rate, as a fraction of the control rate."""
MIN_RATE_DURATION = 1.0
"""Seconds of frames that are needed to report a low frame rate."""
NOMINAL_INTERVAL_RATIO = 1.5
"""Intervals up to this multiple of their lower quartile define the nominal frame interval."""
JITTER_TOLERANCE = 0.7
"""Nominal intervals by which a frame may be late before one counts as lost."""


class CameraHealth:
    """Times are in seconds. Arrival times and `now` are on one steady clock."""

    def __init__(self, rate: float) -> None:
        """`rate` is the control rate in Hz."""
        self._control_rate = rate
        self.frames: deque[tuple[float, float]] = deque(maxlen=WINDOW_FRAME_COUNT)
        """The arrival time and the header stamp of each frame."""
        self.drop_reason = ""
        self._drop_time = -math.inf

    def add_frame(self, arrival_time: float, stamp: float) -> None:
        if self.frames and not 0 <= arrival_time - self.frames[-1][0] < RESET_TIMEOUT:
            self.frames.clear()
        self.frames.append((arrival_time, stamp))

    def record_drop(self, arrival_time: float, reason: str) -> None:
        """Record a frame that arrived and was rejected."""
        self.drop_reason = reason
        self._drop_time = arrival_time

    @property
    def rate(self) -> float:
        """Frames per second."""
        return (len(self.frames) - 1) / self._duration if self._duration else 0.0

    @property
    def loss_fraction(self) -> float:
        """The fraction of frames that are missing between the received ones."""
        lost_counts = self._count_lost_frames()
        total_lost_count = float(lost_counts.sum())
        return total_lost_count / max(total_lost_count + len(lost_counts), 1)

    def get_diagnostic(self, now: float, reliable: bool) -> str:
        """Return the most severe fault and its remedy, or "". `reliable` is the publisher's QoS."""
        remedy = RELIABLE_REMEDY if reliable else BEST_EFFORT_REMEDY
        if now - self._drop_time < FRAME_TIMEOUT:
            return f"frames are dropped: {self.drop_reason}"
        if not self.frames or now - self.frames[-1][0] > FRAME_TIMEOUT:
            return f"the camera has a publisher, but no frames arrive. {remedy}"
        loss_fraction = self.loss_fraction
        if (
            loss_fraction > MAX_LOSS_FRACTION
            and np.count_nonzero(self._count_lost_frames()) > MAX_STALL_COUNT
        ):
            return f"{loss_fraction:.0%} of frames are lost. {remedy}"
        min_rate = MIN_RATE_FRACTION * self._control_rate * (1 - loss_fraction)
        if self.rate < min_rate and self._duration > MIN_RATE_DURATION:
            message = (
                f"{self.rate:.1f} frames a second arrive, fewer than rate {self._control_rate:g}. "
                "Raise the frame rate, shorten the exposure, or lower the rate in the rig file"
            )
            return message if reliable else f"{message}. If the driver sends more: {remedy}"
        return ""

    @property
    def _duration(self) -> float:
        """Seconds from the oldest arrival to the latest."""
        return self.frames[-1][0] - self.frames[0][0] if self.frames else 0.0

    def _count_lost_frames(self) -> Floats:
        """Return the number of frames missing in each interval between two received frames."""
        if len(self.frames) < 3:
            return np.zeros(0)
        arrival_times, stamps = np.array(self.frames).T
        intervals = np.diff(stamps if (np.diff(stamps) > 0).all() else arrival_times)
        is_nominal = intervals <= NOMINAL_INTERVAL_RATIO * np.quantile(intervals, 0.25)
        nominal_interval = np.median(intervals[is_nominal]) + 1e-9
        return np.floor(intervals / nominal_interval - JITTER_TOLERANCE).clip(min=0)
