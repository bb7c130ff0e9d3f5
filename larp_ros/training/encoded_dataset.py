"""A dataset's latents, resampled to control steps."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from larp_ros.config.command import Command
from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset, align_transitions
from larp_ros.data.state import remove_dead_band
from larp_ros.training.checks import check_delay
from larp_ros.training.delay import estimate_delay
from larp_ros.training.sampler import SequenceSampler

PREDICTION_HORIZON = 3
"""Control steps that the dynamics model predicts in each training sequence."""
RECORDED_PHASE_COUNT = 3
"""A recording is cut into control steps this many times, from evenly staggered starts."""
FRAME_PAIR_SECONDS = 0.1


class EncodedDataset(NamedTuple):
    delay: float
    """Seconds by which the frames were shifted against the commands."""
    latents: Tensor
    """At the start of each control step, shape (step_count, latent_size)."""
    sampler: SequenceSampler


class ActuatorFit(NamedTuple):
    gain: Tensor = torch.ones(())
    dead_band: Tensor = torch.zeros(())
    """As a fraction of each motor's half range."""

    def to_actions(self, commands: Tensor, limits: Command) -> Tensor:
        half_ranges = commands.new_tensor([limits.low, limits.high]).diff(dim=0)[0] / 2
        return self.gain * remove_dead_band(commands, self.dead_band * half_ranges)


class PlantFit(NamedTuple):
    """The values under which a frozen dynamics model explains a recording."""

    delay: float
    actuator: ActuatorFit
    parameters: Tensor
    """One row for each of the sampler's `label_indices`."""


def create_encoded_dataset(
    rig: Rig, dataset: Dataset, latents: Tensor, sample_weights: Tensor, delay: float | None = None
) -> EncodedDataset:
    """`latents` and `sample_weights` have one row per frame. A `delay` of None is estimated."""
    if delay is None and dataset.is_recorded:
        delay = check_delay(estimate_delay(dataset.episodes, latents, rig.command.interface))
    delay = delay or 0.0
    phase_count = RECORDED_PHASE_COUNT if dataset.is_recorded else 1
    transitions = align_transitions(dataset.episodes, rig, delay, phase_count)
    sampler = SequenceSampler(
        transitions, sample_weights, rig.training.history + PREDICTION_HORIZON
    )
    return EncodedDataset(delay, torch.from_numpy(transitions.resample(latents.numpy())), sampler)


def find_frame_pairs(dataset: Dataset) -> Tensor:
    """The indices of frames that are about `FRAME_PAIR_SECONDS` apart, shape (2, pair_count)."""
    pairs: list[tuple[int, int]] = []
    for episode in dataset.episodes:
        offset = max(round(FRAME_PAIR_SECONDS / np.median(np.diff(episode.frame_times))), 1)
        pairs += zip(episode.frame_indices, episode.frame_indices[offset:], strict=False)
    return torch.tensor(pairs).T
