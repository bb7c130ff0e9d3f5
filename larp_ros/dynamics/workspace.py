"""The region of the image that each keypoint can reach."""

import math

import torch
from torch import Tensor, nn

SIDE_COUNT = 4
DIRECTION_COUNT = 360
MAX_SKEW = 25
"""Directions by which a side may depart from a right angle, as under perspective."""
INSIDE_FRACTION = 0.998
"""Of the samples. The rest are the encoder's errors."""
SIDE_WIDTH = 0.03
"""The latent distance within which a sample counts as on a side."""
MAX_SAMPLE_COUNT = 20_000


class Workspace(nn.Module):
    """A quadrilateral per keypoint. Without it, a planner drives a pusher into its travel limit."""

    normals: Tensor
    """Outward, shape (latent_size, keypoint_count * SIDE_COUNT)."""
    offsets: Tensor

    def __init__(self, latent_size: int) -> None:
        super().__init__()
        side_count = latent_size // 2 * SIDE_COUNT
        self.register_buffer("normals", torch.zeros(latent_size, side_count))
        self.register_buffer("offsets", torch.zeros(side_count))

    def fit(self, latents: Tensor) -> None:
        """Enclose `latents`, shape (count, latent_size)."""
        sample = latents[:: len(latents) // MAX_SAMPLE_COUNT + 1]
        normals, offsets = zip(*map(_find_sides, sample.split(2, dim=1)), strict=True)
        self.normals.copy_(torch.block_diag(*normals))
        self.offsets.copy_(torch.cat(offsets))

    def compute_excess(self, latent: Tensor) -> Tensor:
        """Each keypoint's displacement beyond its sides, shape (batch, latent_size)."""
        return (latent @ self.normals - self.offsets).relu() @ self.normals.T


def _find_sides(points: Tensor) -> tuple[Tensor, Tensor]:
    """The normals and the offsets of the supporting lines on which most `points` lie."""
    angles = torch.arange(DIRECTION_COUNT) * (math.tau / DIRECTION_COUNT)
    directions = torch.stack([angles.cos(), angles.sin()])
    projections = points @ directions
    offsets = projections.kthvalue(int(INSIDE_FRACTION * len(points)), dim=0).values
    counts = (projections > offsets - SIDE_WIDTH).sum(dim=0)
    centers = counts.argmax() + torch.arange(0, DIRECTION_COUNT, DIRECTION_COUNT // SIDE_COUNT)
    candidates = (centers[:, None] + torch.arange(-MAX_SKEW, MAX_SKEW + 1)) % DIRECTION_COUNT
    indices = candidates[torch.arange(SIDE_COUNT), counts[candidates].argmax(dim=1)]
    return directions[:, indices], offsets[indices]
