"""Combines the messages of several cameras and of joint states into observations.

Training and control both use this, so the model sees the same pairs in both. Times are seconds.
"""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.clock import FrameClock, get_stamp
from larp_ros.data.freezing import FreezeCheck
from larp_ros.data.images import decode_image
from larp_ros.data.observation import Observation

SIMULTANEITY_TOLERANCE = 0.008
"""Samples this close in time belong together, so an observation waits for one that is due."""
STALE_INTERVALS = 2.5
"""Of a stream, or control periods if those are longer: one sample may be lost, but not two."""
MAX_AGE = 0.5
"""A sample is stale after this at any rate."""
INTERVAL_COUNT = 5


class Stream:
    """The latest sample of one camera or joint."""

    def __init__(self, description: str, period: float) -> None:
        self.description = description
        self.value: Any = None
        self.time = -math.inf
        self._period = period
        self._intervals: deque[float] = deque(maxlen=INTERVAL_COUNT)

    def add_sample(self, value: Any, time: float) -> None:
        if self.value is not None:
            self._intervals.append(time - self.time)
        self.value = value
        self.time = time

    def is_stale(self, time: float) -> bool:
        age = time - self.time
        if age <= min(STALE_INTERVALS * self._period, MAX_AGE):
            return False
        return age > min(STALE_INTERVALS * self._get_interval(), MAX_AGE)

    def is_due(self, time: float) -> bool:
        """Whether a sample for `time` is expected, and has not arrived."""
        age = time - self.time
        return age > SIMULTANEITY_TOLERANCE >= abs(age - self._get_interval())

    def _get_interval(self) -> float:
        return statistics.median(self._intervals or [MAX_AGE])


class CameraStream(Stream):
    def __init__(self, name: str, rig: Rig) -> None:
        super().__init__(f"camera '{name}'", rig.period)
        self.check_freeze = FreezeCheck(rig)
        self._clock = FrameClock()
        self.message: Any = None
        self.arrival_time = 0.0
        self.change_time = 0.0
        """Of the latest image that differed from its predecessor."""

    def add_message(self, message: Any, arrival_time: float) -> None:
        """Raises LarpError for an invalid, repeated or frozen image."""
        time = self._clock(get_stamp(message), arrival_time)
        image = decode_image(message)
        if self.check_freeze(image):
            self.change_time = time
        self.message = message
        self.arrival_time = arrival_time
        self.add_sample(image, time)


class Synchronizer:
    """Each image of the first camera makes one observation, with the others' latest samples."""

    def __init__(self, rig: Rig, camera_names: Sequence[str], joint_names: Sequence[str]) -> None:
        self._cameras = {name: CameraStream(name, rig) for name in camera_names}
        self._joints = {
            name: Stream(f"joint '{name}' on {rig.joints.topic}", rig.period)
            for name in joint_names
        }
        self.lead = self._cameras[camera_names[0]]
        self._others = [*self._cameras.values(), *self._joints.values()][1:]
        self._start_time = math.inf
        self._is_pending = False

    @property
    def change_time(self) -> float:
        """The oldest of the cameras' last changes."""
        return min(camera.change_time for camera in self._cameras.values())

    def add_image(self, camera: str, message: Any, arrival_time: float) -> Observation | None:
        """Raises LarpError for an invalid image, or if another stream is stale at the lead's."""
        stream = self._cameras[camera]
        stream.add_message(message, arrival_time)
        if stream is self.lead:
            self._is_pending = False
            self._start_time = min(self._start_time, stream.time)
            stale = self.find_stale_stream()
            if stale and stream.time > self._start_time + MAX_AGE:
                raise LarpError(f"{stale.description} is stale or missing")
            self._is_pending = True
        return self._pop_observation()

    def add_joint_state(self, message: Any, arrival_time: float) -> Observation | None:
        """Joints are matched by name, and may come from several publishers."""
        for name, position in zip(message.name, message.position, strict=False):
            if name in self._joints and math.isfinite(position):
                self._joints[name].add_sample(position, arrival_time)
        return self._pop_observation()

    def find_stale_stream(self) -> Stream | None:
        """As of the newest image, so a backlog of messages makes none stale."""
        time = max(camera.time for camera in self._cameras.values())
        return next((each for each in (self.lead, *self._others) if each.is_stale(time)), None)

    def _pop_observation(self) -> Observation | None:
        time = self.lead.time
        if not self._is_pending or any(s.is_due(time) or s.is_stale(time) for s in self._others):
            return None
        self._is_pending = False
        images = {name: stream.value for name, stream in self._cameras.items()}
        positions = [stream.value for stream in self._joints.values()]
        return Observation(images, np.array(positions) if positions else None, time)
