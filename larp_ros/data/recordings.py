"""Combines recordings of any format into one dataset."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.config.view import View
from larp_ros.data.dataset import Dataset, Episode
from larp_ros.data.frame_buffer import FrameBuffer
from larp_ros.data.labels import Labels, compute_label_ranges
from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import Floats

MIN_FRAME_COUNT = 300
MAX_FRAME_COUNT = 450_000
MIN_EPISODE_FRAME_COUNT = 5
MAX_RATE_RATIO = 1.3
"""Of the control rate to the frame rate."""
MIN_VARIATION_FRACTION = 0.01
"""The part of its range over which some motor's command must vary."""
MAX_WARNING_COUNT = 5
EQUAL_RATE_FRACTION = 0.9
"""A camera with this fraction of the fastest one's frames counts as equally fast."""

type Advance = Callable[[int], None]
"""Reports a number of further frames as read."""


class Recording(ABC):
    """The frames and commands that a rig file names, in one file or directory."""

    path: Path
    frame_counts: dict[str, int]
    """By camera name."""
    joint_names: list[str]
    """Those that a new model would observe. Empty without `joints.observe`."""
    labels: Labels

    @abstractmethod
    def read_commands(self) -> Iterator[Floats]:
        """Yields each valid command."""

    @abstractmethod
    def sample_frames(self, camera: str, stride: int, advance: Advance) -> Iterator[Image]:
        """Yields about one full frame in `stride`, and at least one."""

    @abstractmethod
    def read_episodes(
        self, buffer: FrameBuffer, joint_names: Sequence[str], advance: Advance
    ) -> list[Episode]:
        """Add the frames to `buffer`. The episodes index into it, and have no `properties` yet."""


class Recordings:
    def __init__(self, recordings: Sequence[Recording], rig: Rig) -> None:
        """Raises LarpError for data that is unfit for training, without reading any frame."""
        self._rig = rig
        self._recordings = recordings
        self._ranges = compute_label_ranges([each.labels for each in recordings], rig.properties)
        self.frame_counts = {
            name: sum(each.frame_counts[name] for each in recordings) for name in rig.named_cameras
        }
        self.frame_count = max(self.frame_counts.values())
        if not MIN_FRAME_COUNT <= self.frame_count <= MAX_FRAME_COUNT:
            raise LarpError(
                f"the data has {self.frame_count} frames, and training takes from "
                f"{MIN_FRAME_COUNT} to {MAX_FRAME_COUNT}. Ten minutes of recording is about right"
            )
        self._check_commands_vary()

    @property
    def camera_names(self) -> list[str]:
        """The fastest camera is first, since it times the observations."""
        min_count = EQUAL_RATE_FRACTION * self.frame_count
        return sorted(self.frame_counts, key=lambda name: self.frame_counts[name] < min_count)

    @property
    def joint_names(self) -> list[str]:
        return self._recordings[0].joint_names

    @property
    def identity(self) -> object:
        """Differs for other data, so that a training does not resume from its checkpoints."""
        return [(each.path, each.frame_counts, each.labels) for each in self._recordings]

    def sample_frames(self, camera: str, count: int, advance: Advance) -> Iterator[Image]:
        """Yields about `count` evenly spaced full frames."""
        stride = max(self.frame_counts[camera] // count, 1)
        for recording in self._recordings:
            yield from recording.sample_frames(camera, stride, advance)

    def read_dataset(
        self, views: Sequence[View], advance: Advance, joint_names: Sequence[str] = ()
    ) -> Dataset:
        """`joint_names` are those that the model observes."""
        buffer = FrameBuffer(self.frame_counts[views[0].camera], views)
        episodes = []
        for recording in self._recordings:
            labels = np.array([recording.labels[name] for name in self._ranges])
            new_episodes = recording.read_episodes(buffer, joint_names, advance)
            self._check_frame_rate(recording, new_episodes)
            episodes += [replace(episode, properties=labels) for episode in new_episodes]
        if not episodes:
            raise LarpError("the data has no interval with both frames and commands")
        if any(episode.rewards is None for episode in episodes):
            episodes = [replace(episode, rewards=None) for episode in episodes]
        skip_counts = (+buffer.skip_counts).most_common(MAX_WARNING_COUNT)
        return Dataset(
            views,
            buffer.frames,
            episodes,
            self._ranges,
            [recording.path.name for recording in self._recordings],
            is_recorded=True,
            warnings=[f"left out {count} message(s): {reason}" for reason, count in skip_counts],
            observed_joints=joint_names,
        )

    def _check_commands_vary(self) -> None:
        """Reads only as far as the first variation."""
        limits = self._rig.command
        threshold = MIN_VARIATION_FRACTION * np.subtract(limits.high, limits.low)
        commands = (command for each in self._recordings for command in each.read_commands())
        first = next(commands, None)
        if first is not None and not any((abs(c - first) > threshold).any() for c in commands):
            raise LarpError(
                f"the commands do not vary: all on {limits.topic} are {first.tolist()}, to within "
                f"{MIN_VARIATION_FRACTION:.0%} of their range. Record while the motors are driven"
            )

    def _check_frame_rate(self, recording: Recording, episodes: Sequence[Episode]) -> None:
        if not episodes:
            return
        frame_rate = 1 / np.median(np.concatenate([np.diff(each.frame_times) for each in episodes]))
        if frame_rate < self._rig.rate / MAX_RATE_RATIO:
            raise LarpError(
                f"{recording.path} has {frame_rate:.1f} frames a second, too few for rate "
                f"{self._rig.rate:g}; lower the rate, or run `larp doctor` and record again"
            )
