"""Episodes of frames and commands, and their alignment to control steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.properties import Property
from larp_ros.config.rig import Rig
from larp_ros.config.view import View
from larp_ros.data.part_dataset import PartDataset
from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import (
    Floats,
    average_held_signal,
    blend_samples,
    find_interpolation_points,
)

MAX_HOLD_SECONDS = 0.5
"""After this, a timeout such as diff_drive_controller's may have ended an effort or a velocity."""
MAX_GAP_INTERVALS = 2.5
"""Frame intervals across which a latent may be interpolated: one lost frame, but not two."""
TIME_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Episode:
    """Frames and commands on one clock, in seconds. It holds no true state."""

    frame_indices: range
    """Into `Dataset.frames`."""
    frame_times: Floats
    commands: Floats
    """Shape (command_count, motor_count)."""
    command_times: Floats
    properties: Floats
    """The label of each of `Dataset.properties`."""
    rewards: Floats | None = None
    """One per command."""
    joint_positions: Floats | None = None
    """From the encoders, shape (frame_count, joint_count)."""


@dataclass(frozen=True)
class Dataset:
    views: Sequence[View]
    frames: Image
    """Preprocessed, shape (frame_count, size, size, channels): each view's channels in turn."""
    episodes: Sequence[Episode]
    properties: dict[str, Property]
    """The ranges that the episodes cover."""
    sources: list[str]
    is_recorded: bool = False
    """From a camera: the delay is unknown, the light varies, and frames have their own times."""
    warnings: Sequence[str] = ()
    observed_joints: Sequence[str] = ()
    """The names of the joint positions, if they are an input of the model."""
    parts: PartDataset | None = None

    @property
    def view(self) -> View:
        """The first camera's. All views have the same size."""
        return self.views[0]

    @property
    def has_rewards(self) -> bool:
        return all(episode.rewards is not None for episode in self.episodes)

    def collect_inputs(self) -> list[NDArray[Any]]:
        """The encoder's arguments, with one row per frame: frames, and any observed joints."""
        positions = self.collect_joint_positions() if self.observed_joints else None
        return [self.frames] if positions is None else [self.frames, positions.astype(np.float32)]

    def remove_labels(self) -> Self:
        """A copy without the properties."""
        episodes = [replace(episode, properties=np.zeros(0)) for episode in self.episodes]
        return replace(self, episodes=episodes, properties={})

    def collect_joint_positions(self) -> Floats | None:
        """One row per frame, or None unless every episode has the same number of joints."""
        parts = [each.joint_positions for each in self.episodes if each.joint_positions is not None]
        if len(parts) < len(self.episodes) or len({each.shape[1] for each in parts}) > 1:
            return None
        positions = np.zeros((len(self.frames), parts[0].shape[1]))
        indices = np.concatenate([each.frame_indices for each in self.episodes])
        positions[indices] = np.concatenate(parts)
        return positions

    def get_episode_bounds(self) -> NDArray[np.intp]:
        """Each episode's first and last frame index, shape (episode_count, 2)."""
        return np.array([[each.frame_indices[0], each.frame_indices[-1]] for each in self.episodes])


def shift_episodes(episodes: Sequence[Episode], offset: int) -> list[Episode]:
    """Copies whose frames come after `offset` others."""
    shifted = []
    for episode in episodes:
        indices = episode.frame_indices
        shifted.append(
            replace(episode, frame_indices=range(offset + indices.start, offset + indices.stop))
        )
    return shifted


def concatenate_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """They must share their views and their source. The result has no `parts`."""
    episodes = []
    offset = 0
    for dataset in datasets:
        episodes += shift_episodes(dataset.episodes, offset)
        offset += len(dataset.frames)
    frames = np.concatenate([dataset.frames for dataset in datasets])
    return replace(datasets[0], frames=frames, episodes=episodes, parts=None)


class Transitions(NamedTuple):
    """One row per control step: the frames at its start, and the command during it."""

    frame_indices: NDArray[np.intp]
    """The frames before and after the step's start, shape (step_count, 2)."""
    blend_weights: Floats
    """Of the later frame."""
    actions: Floats
    rewards: Floats
    """NaN where there are none."""
    properties: Floats
    segment_ids: NDArray[np.intp]
    """Equal for consecutive steps with no gap between them."""

    def find_sequences(self, length: int) -> NDArray[np.intp]:
        """The step indices of every gapless sequence, shape (count, length)."""
        starts = np.flatnonzero(self.segment_ids[: 1 - length] == self.segment_ids[length - 1 :])
        return starts[:, None] + np.arange(length)

    def resample(self, frame_values: Floats) -> Floats:
        """Interpolate values that have one row per frame to the start of each control step."""
        values = blend_samples(frame_values, self.frame_indices, self.blend_weights)
        return values.astype(np.float32)


def align_transitions(
    episodes: Sequence[Episode], rig: Rig, delay: float, phase_count: int = 1
) -> Transitions:
    """Pair each control step's command with the frames that show it `delay` seconds later.

    Each episode is cut into control steps `phase_count` times, from evenly staggered starts.
    """
    parts = []
    first_id = 0
    for episode, phase in product(episodes, range(phase_count)):
        part = _align_episode(episode, rig, delay, rig.period * phase / phase_count)
        parts.append(part._replace(segment_ids=part.segment_ids + first_id))
        first_id += int(part.segment_ids.max(initial=0)) + 1
    return Transitions(*map(np.concatenate, zip(*parts, strict=True)))


def _align_episode(episode: Episode, rig: Rig, delay: float, offset: float) -> Transitions:
    period = rig.period
    frame_times = episode.frame_times - delay
    command_times = episode.command_times
    start = max(command_times[0], frame_times[0]) + offset
    times = start + period * np.arange(int((frame_times[-1] - start) / period + TIME_TOLERANCE) + 1)
    pairs, weights = find_interpolation_points(frame_times, times)
    latest = np.searchsorted(command_times, times + TIME_TOLERANCE) - 1

    max_gap = MAX_GAP_INTERVALS * np.median(np.diff(frame_times))
    is_valid = np.ptp(frame_times[pairs], axis=1) < max_gap
    is_valid &= times < frame_times[-1] + TIME_TOLERANCE
    if not rig.command.is_positional:
        is_zero = ~episode.commands[latest].any(axis=1)
        is_valid &= is_zero | (times - command_times[latest] < max(MAX_HOLD_SECONDS, 2 * period))

    columns = (
        pairs + episode.frame_indices.start,
        weights,
        average_held_signal(command_times, episode.commands, times, period),
        np.full(len(times), np.nan) if episode.rewards is None else episode.rewards[latest],
        np.tile(episode.properties, (len(times), 1)),
        np.cumsum(~is_valid),
    )
    return Transitions(*(column[is_valid] for column in columns))
