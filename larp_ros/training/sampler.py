"""Samples sequences of consecutive control steps."""

import copy
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from larp_ros.config.base import LarpError
from larp_ros.data.dataset import Transitions

MIN_SEQUENCE_COUNT = 200
BLOCK_COUNT = 100
HELD_OUT_STRIDE = 10
"""The frames are cut into `BLOCK_COUNT` blocks, and one block in this many is held out."""
MIN_BLOCK_SEQUENCES = 3
"""A block is at least as long as this many sequences."""


def find_sequences(transitions: Transitions, length: int) -> Tensor:
    """The step indices of each gapless sequence. Raises LarpError if there are too few."""
    sequences = torch.from_numpy(transitions.find_sequences(length))
    if len(sequences) < MIN_SEQUENCE_COUNT:
        raise LarpError(
            f"only {len(sequences)} sequences of {length} control steps have both frames and "
            f"commands, and training needs {MIN_SEQUENCE_COUNT}; record for longer, with fewer gaps"
        )
    return sequences


class SequenceSampler:
    """Holds `Transitions` as tensors, with one row per control step."""

    def __init__(self, transitions: Transitions, frame_weights: Tensor, length: int) -> None:
        """Sequences have `length` steps, and are sampled in proportion to `frame_weights`."""
        sequences = find_sequences(transitions, length)
        self._transitions = transitions
        self.frame_indices = torch.from_numpy(transitions.frame_indices)
        self.blend_weights = torch.from_numpy(transitions.blend_weights).float()
        self.actions = torch.from_numpy(transitions.actions).float()
        self.rewards = torch.from_numpy(transitions.rewards).float()
        self.properties = torch.from_numpy(transitions.properties).float()
        self.sample_weights = frame_weights[self.frame_indices[:, 0]]
        training, self.held_out_sequences = self._split(sequences, len(frame_weights))
        self._set_sequences(training)

    @property
    def label_indices(self) -> Tensor:
        """Per control step: equal for recordings with equal labels, which share parameters."""
        return functional.pad(self.properties, (0, 1)).unique(dim=0, return_inverse=True)[1]

    def with_length(self, length: int) -> Self:
        """A sampler of longer sequences. It excludes the frames that this one holds out."""
        sampler = copy.copy(self)
        sampler._set_sequences(self._select_sequences(length, self.sequences))
        return sampler

    def find_held_out(self, lead_count: int, step_count: int) -> Tensor:
        """Sequences of any `lead_count` steps, and then `step_count` held-out ones."""
        return self._select_sequences(lead_count + step_count, self.held_out_sequences, lead_count)

    def _select_sequences(self, length: int, allowed: Tensor, lead_count: int = 0) -> Tensor:
        sequences = find_sequences(self._transitions, length)
        is_allowed = torch.zeros(len(self.actions), dtype=torch.bool)
        is_allowed[allowed] = True
        return sequences[is_allowed[sequences[:, lead_count:]].all(dim=1)]

    def _set_sequences(self, sequences: Tensor) -> None:
        self.sequences = sequences
        self._cumulative_weights = self.sample_weights[sequences[:, 1]].double().cumsum(0)

    def sample(self, count: int) -> Tensor:
        """The step indices of random training sequences, shape (length, count)."""
        positions = torch.rand(count, dtype=torch.float64) * self._cumulative_weights[-1]
        return self.sequences[torch.searchsorted(self._cumulative_weights, positions)].T

    def sample_frames(self, count: int) -> Tensor:
        """The frame indices of random training steps, shape (count,)."""
        return self.frame_indices[self.sample(count)[1], 0]

    def resample_latents(self, latents: Tensor, indices: Tensor) -> Tensor:
        """Per-frame `latents`, interpolated at the control steps `indices`."""
        earlier, later = latents[self.frame_indices[indices]].unbind(dim=-2)
        return torch.lerp(earlier, later, self.blend_weights[indices, None])

    def get_model_inputs(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """The actions, shape (length, count, motor_count), and the parameters of sequences."""
        return self.actions[indices], self.properties[indices[0]]

    def _split(self, sequences: Tensor, frame_count: int) -> tuple[Tensor, Tensor]:
        """The training and the held-out sequences. No frame is in both."""
        first_frames = self.frame_indices[sequences[:, 0], 0]
        last_frames = self.frame_indices[sequences[:, -1], 1]
        sequence_frame_count = int((last_frames - first_frames).median()) + 1
        block_size = max(frame_count // BLOCK_COUNT, MIN_BLOCK_SEQUENCES * sequence_frame_count)
        blocks = torch.stack([first_frames, last_frames]) // block_size
        is_held_out = torch.isin(blocks, blocks.unique()[1::HELD_OUT_STRIDE])
        if not is_held_out.all(dim=0).any():
            raise LarpError("too little data is left to validate a model; record for longer")
        return sequences[~is_held_out.any(dim=0)], sequences[is_held_out.all(dim=0)]
