"""Decides whether a mechanism with continuous actions is at its goal."""

from collections import deque

import numpy as np

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.signals import Floats
from larp_ros.data.state import compute_goal_distance

BASE_THRESHOLD = 0.1
"""In standard deviations of the recorded poses."""
ERROR_FRACTION = 0.5
"""Of the rollout error that training measured. A less precise model gets a wider threshold."""
DWELL_TIME = 0.5
"""Seconds over which the distance is averaged, so that a pass through the goal is no arrival."""


class ArrivalDetector:
    def __init__(self, metadata: ModelMetadata, dwell_time: float = DWELL_TIME) -> None:
        self.threshold = BASE_THRESHOLD + ERROR_FRACTION * metadata.metrics["rollout_error"]
        self._dwell_time = dwell_time
        self._goal_latent: Floats = np.zeros(0)
        self._distances: deque[tuple[float, float]] = deque()
        """With their times. The oldest is the last from before the dwell time."""

    def reset(self) -> None:
        self._distances.clear()

    def update(self, time: float, latent: Floats, goal_latent: Floats) -> bool:
        """Add the frame of `time`, in seconds. An empty `goal_latent` is never reached."""
        if not len(goal_latent):
            return False
        distances = self._distances
        if not np.array_equal(goal_latent, self._goal_latent):
            self._goal_latent = goal_latent
            self.reset()
        distances.append((time, compute_goal_distance(latent, goal_latent)))
        while len(distances) > 1 and distances[1][0] <= time - self._dwell_time:
            distances.popleft()
        mean = sum(distance for _, distance in distances) / len(distances)
        return time - distances[0][0] >= self._dwell_time and mean <= self.threshold
