"""A piecewise linear model of the surface that the recorded latents lie on."""

import torch
from torch import Tensor, nn

from larp_ros.data.state import MotionState
from larp_ros.training.point_sampling import select_farthest_indices
from larp_ros.training.reference_embedding import select_even_indices

PATCH_COUNT = 1024
MAX_SAMPLE_COUNT = 16_000
NEIGHBORS_PER_DIMENSION = 18
"""The latents that one patch is fitted to, for each latent dimension."""
MAX_NORMAL_VARIANCE = 0.1
"""Over the largest variance in the same patch."""
TOLERANCE_STDS = 1
"""Of a patch's own latents along its normals. A smaller offset is not corrected."""
CORRECTION_RATE = 0.5


class LatentManifold(nn.Module):
    """A revolute joint takes two latent dimensions, so most latents are the image of no pose.

    A long rollout drifts there, and the dynamics model has seen no data to constrain it.
    """

    centers: Tensor
    normals: Tensor
    """Orthonormal, shape (PATCH_COUNT, latent_size, normal_count)."""
    tolerances: Tensor

    def __init__(self, latents: Tensor) -> None:
        """`latents` has the shape (count, latent_size)."""
        super().__init__()
        points = latents[select_even_indices(len(latents), MAX_SAMPLE_COUNT)]
        distances = torch.cdist(points[select_farthest_indices(points, PATCH_COUNT)], points)
        count = min(NEIGHBORS_PER_DIMENSION * points.shape[1], len(points))
        neighbors = points[distances.topk(count, largest=False).indices]
        centers = neighbors.mean(dim=1)
        offsets = neighbors - centers[:, None]
        variances, axes = torch.linalg.eigh(offsets.mT @ offsets / count)
        # One count for all patches, since the data is also flat where a body rests on a wall.
        normal_count = int((variances < MAX_NORMAL_VARIANCE * variances[:, -1:]).sum(1).median())
        tolerances = TOLERANCE_STDS * variances[:, :normal_count].clamp(min=0).sqrt()
        self.register_buffer("centers", centers)
        self.register_buffer("normals", axes[..., :normal_count].contiguous())
        self.register_buffer("tolerances", tolerances)

    def forward(
        self, state: MotionState[Tensor], rate: float = CORRECTION_RATE
    ) -> MotionState[Tensor]:
        """Reduce the offsets of the latest two latents of `state` by the fraction `rate`."""
        if not self.normals.numel():
            return state
        size = state.latent.shape[1]
        latents = torch.cat([state.latent, state.latent - state.deltas[:, :size]])
        latest, previous = (rate * self.compute_offsets(latents)).chunk(2)
        deltas = torch.cat([state.deltas[:, :size] - latest + previous, state.deltas[:, size:]], 1)
        return MotionState(state.latent - latest, deltas, state.previous_action)

    def compute_offsets(self, latents: Tensor) -> Tensor:
        """From the nearest patch along its normals, beyond its tolerance."""
        nearest = torch.cdist(latents.detach(), self.centers).argmin(dim=1)
        normals = self.normals[nearest]
        tolerances = self.tolerances[nearest]
        distances = ((latents - self.centers[nearest])[..., None] * normals).sum(dim=1)
        excess = distances - distances.clamp(-tolerances, tolerances)
        return (normals * excess[:, None]).sum(dim=2)
