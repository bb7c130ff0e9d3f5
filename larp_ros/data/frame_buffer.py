"""Collects the preprocessed frames of recordings, so that no recording has to fit in memory."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.config.view import View
from larp_ros.data.observation import Observation
from larp_ros.data.preprocessing import Image


class FrameBuffer:
    def __init__(self, capacity: int, views: Sequence[View]) -> None:
        self._views = views
        self.camera_names = [view.camera for view in views]
        size = views[0].size
        channel_count = sum(view.channels for view in views)
        self._frames = np.empty((capacity, size, size, channel_count), np.uint8)
        self.frame_count = 0
        self.skip_counts = Counter[str]()
        """The messages that were left out, by reason."""

    @property
    def frames(self) -> Image:
        return self._frames[: self.frame_count]

    def add_observation(self, observation: Observation) -> None:
        if self.frame_count == len(self._frames):
            raise LarpError("the files hold more frames than the index lists")
        self._frames[self.frame_count] = observation.create_frame(self._views)
        self.frame_count += 1

    def filter_frames(self, first_index: int, is_kept: NDArray[np.bool_]) -> None:
        """Compact the frames from `first_index` on, in place."""
        self.frame_count = first_index
        for index in first_index + np.flatnonzero(is_kept):
            self._frames[self.frame_count] = self._frames[index]
            self.frame_count += 1
