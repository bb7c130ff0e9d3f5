"""LARP's prediction under sphering, with a fixed rotation as the dynamics model."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.encoders.descriptor import PHASE_PAIR_COUNT, DescriptorEncoder
from larp_ros.training.trainer import Loss
from larp_ros.training.trajectories import TRAJECTORY_LENGTH, DiscreteTrajectories

BATCH_SIZE = 6
"""Trajectories."""
STATE_STRIDE = 4


def compute_phase_error(embeddings: Tensor, positions: Tensor, period: int) -> Tensor:
    """In [0, 1]: the circular variance of each group's phases, after undoing the known rotation.

    Args:
        embeddings: Shape (group_count, view_count, size). They start with the phase pairs.
        positions: Along the first axis, in moves, shape (group_count, view_count).
        period: Moves in a full turn.
    """
    real, imaginary = embeddings[..., : 2 * PHASE_PAIR_COUNT].chunk(2, dim=-1)
    phasors = torch.complex(real, imaginary)
    magnitudes = (phasors.abs().square().mean(dim=1) + 1e-4).sqrt()
    inverse_rotations = torch.exp(-2j * math.pi / period * positions)
    return 1 - ((phasors * inverse_rotations[..., None]).mean(dim=1).abs() / magnitudes).mean()


class RotationEquivarianceLoss(Loss):
    """Makes pairs of embedding dimensions rotate once per turn of the first axis.

    A pairwise loss has a local minimum where front and back share an embedding. Over a whole
    trajectory, a phase that rotates twice per turn, or not at all, gets the maximum loss.
    """

    title = "rotation equivariance"
    learning_rate = 3e-3

    def __init__(self, encoder: DescriptorEncoder, trajectories: DiscreteTrajectories) -> None:
        super().__init__()
        self.encoder = encoder
        self.trajectories = trajectories

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.encoder.parameters()

    def compute_loss(self) -> Tensor:
        trajectories = self.trajectories
        rows = torch.randint(len(trajectories.frame_indices), (BATCH_SIZE, 1))
        starts = torch.randint(STATE_STRIDE, (BATCH_SIZE, 1))
        columns = starts + torch.arange(0, TRAJECTORY_LENGTH, STATE_STRIDE)
        frames = trajectories.frames[trajectories.frame_indices[rows, columns].flatten()]
        embeddings = self.encoder.compute_embeddings(frames).unflatten(0, columns.shape)
        positions = trajectories.positions[rows, columns, 0]
        return compute_phase_error(embeddings, positions, trajectories.axes[0].size)
