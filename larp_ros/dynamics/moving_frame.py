"""Coordinates that move and turn with an object, for a latent of keypoints in a plane."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from larp_ros.encoders.keypoints import CONTACT_DISTANCE, describe_vectors

MIN_AXIS_LENGTH = 0.05
WORLD_GAIN = 0.3
"""Of the frame's own pose as an input. It is small, since only walls and perspective need it."""
RIGID_SPREAD = 0.15
"""The greatest relative deviation of the distance between two keypoints of one object."""
MOVING_FRACTION = 0.01
"""A keypoint whose mean speed is below this fraction of the fastest one's is static."""


class FramePose(NamedTuple):
    origin: Tensor
    """Shape (batch, 2)."""
    cosine: Tensor
    sine: Tensor
    """Of the x axis' angle, shape (batch, 1)."""


class MovingFrame(nn.Module):
    """The origin is the slowest moving keypoint, which is on the object that is pushed.

    The x axis points to the keypoint whose distance from it varies least: another point of that
    object, or else the pusher. What is learned of contact in this frame holds at every pose.
    Each tensor of vectors is flat, shape (batch, latent_size).
    """

    origin_matrix: Tensor
    axis_matrix: Tensor
    object_weights: Tensor
    """Per coordinate, for a mean over the keypoints on the pushed object."""
    repeat_matrix: Tensor
    quarter_turn: Tensor
    sum_matrix: Tensor

    def __init__(self, latent_size: int) -> None:
        super().__init__()
        points = torch.eye(latent_size // 2)
        self.register_buffer("origin_matrix", torch.zeros(latent_size, 2))
        self.register_buffer("axis_matrix", torch.zeros(latent_size, 2))
        self.register_buffer("object_weights", torch.zeros(latent_size))
        # Products with constant matrices are far faster than slices of small arrays.
        self.register_buffer("repeat_matrix", torch.eye(2).repeat(1, len(points)), persistent=False)
        quarter_turn = torch.kron(points, torch.tensor([[0.0, 1.0], [-1.0, 0.0]]))
        self.register_buffer("quarter_turn", quarter_turn, persistent=False)
        self.register_buffer("sum_matrix", points.repeat_interleave(2, dim=0), persistent=False)
        self.description_size = 3 * len(points)

    def fit(self, sequences: Tensor) -> None:
        """Choose the two keypoints from latent sequences, shape (batch, length, latent_size)."""
        points = sequences.unflatten(2, (-1, 2))
        speeds = (points[:, -1] - points[:, 0]).norm(dim=2).mean(dim=0)
        is_static = speeds < MOVING_FRACTION * speeds.max()
        origin = speeds.masked_fill(is_static, torch.inf).argmin()
        distances = (points[:, 0] - points[:, 0, origin, None]).norm(dim=2)
        spreads = distances.std(dim=0)
        is_on_object = spreads <= RIGID_SPREAD * distances.mean(dim=0)
        self.object_weights.copy_((is_on_object / is_on_object.sum()).repeat_interleave(2))
        spreads[origin] = torch.inf
        selectors = torch.eye(sequences.shape[2]).split(2, dim=1)
        self.origin_matrix.copy_(selectors[origin])
        self.axis_matrix.copy_(selectors[spreads.argmin()] - selectors[origin])

    def forward(self, latent: Tensor) -> FramePose:
        axis = latent @ self.axis_matrix
        length = ((axis * axis).sum(dim=1, keepdim=True) + MIN_AXIS_LENGTH**2).sqrt()
        return FramePose(latent @ self.origin_matrix, *(axis / length).split(1, dim=1))

    def rotate_to_local(self, vectors: Tensor, pose: FramePose) -> Tensor:
        return vectors * pose.cosine - (vectors @ self.quarter_turn) * pose.sine

    def rotate_to_world(self, vectors: Tensor, pose: FramePose) -> Tensor:
        return vectors * pose.cosine + (vectors @ self.quarter_turn) * pose.sine

    def transform_to_local(self, points: Tensor, pose: FramePose) -> Tensor:
        return self.rotate_to_local(points - pose.origin @ self.repeat_matrix, pose)

    def describe_vectors(self, vectors: Tensor, scale: float = CONTACT_DISTANCE) -> list[Tensor]:
        return describe_vectors(vectors, self.sum_matrix, scale)

    @staticmethod
    def describe_pose(pose: FramePose) -> Tensor:
        """Shape (batch, 4)."""
        return WORLD_GAIN * torch.cat(list(pose), dim=1)
