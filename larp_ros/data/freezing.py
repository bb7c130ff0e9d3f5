"""Distinguishes a frozen camera, or a frame that is published twice, from a still scene."""

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.preprocessing import Image

MIN_NOISY_FRAME_COUNT = 6
MIN_NOISY_FRACTION = 0.3
"""Noise changes this much of every image. Motion or a change of light does not keep that up."""
MAX_DUPLICATE_COUNT = 3
"""Copies of each frame that a driver may publish."""
SAMPLED_ROW_COUNT = 16


class FreezeCheck:
    """A sensor with noise never gives the same image twice. A perfect one may."""

    def __init__(self, rig: Rig) -> None:
        self._max_duplicate_count = 0 if rig.expects_repeated_frames else MAX_DUPLICATE_COUNT
        self._previous = np.zeros(0, np.uint8)
        self._noisy_count = 0
        self._repeat_count = 0

    @property
    def is_noisy(self) -> bool:
        return self._noisy_count >= MIN_NOISY_FRAME_COUNT

    def __call__(self, image: Image) -> bool:
        """Whether `image` differs from the last. Raises LarpError if a noisy sensor repeats one."""
        previous = self._previous
        self._previous = image
        if previous.shape != image.shape:
            return True
        rows = slice(None, None, max(len(image) // SAMPLED_ROW_COUNT, 8))
        fraction = np.count_nonzero(previous[rows] != image[rows]) / image[rows].size
        if fraction or not np.array_equal(previous, image):
            self._noisy_count = self._noisy_count + 1 if fraction > MIN_NOISY_FRACTION else 0
            self._repeat_count = 0
            return True
        if self.is_noisy:
            raise LarpError(
                "it is the same image as the last one, so it is a duplicate or the camera has "
                "frozen"
            )
        self._repeat_count += 1
        if self._repeat_count > self._max_duplicate_count:
            self._noisy_count = 0
        return False
