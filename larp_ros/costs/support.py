"""Measures how far a latent is from the training data."""

import torch
from torch import Tensor, nn

CENTER_COUNT = 64
SAMPLE_COUNT = 4096
KMEANS_ITERATIONS = 10
RADIUS_QUANTILE = 0.995
"""Of the data's distances from their nearest centers."""


class DataSupport(nn.Module):
    """A union of balls around cluster centers. Before `fit`, it contains every latent."""

    centers: Tensor
    radius: Tensor

    def __init__(self, latent_size: int) -> None:
        super().__init__()
        self.register_buffer("centers", torch.zeros(CENTER_COUNT, latent_size))
        self.register_buffer("radius", torch.tensor(1e6))

    def forward(self, latents: Tensor) -> Tensor:
        """The distance beyond the nearest ball, shape (batch,)."""
        return (self._compute_distances(latents) - self.radius).relu()

    def fit(self, latents: Tensor) -> None:
        sample = latents[torch.randint(len(latents), (SAMPLE_COUNT,))]
        self.centers.copy_(sample[:CENTER_COUNT])
        for _ in range(KMEANS_ITERATIONS):
            nearest = torch.cdist(sample, self.centers).argmin(dim=1, keepdim=True)
            self.centers.scatter_reduce_(0, nearest.expand_as(sample), sample, "mean")
        self.radius.copy_(self._compute_distances(sample).quantile(RADIUS_QUANTILE))

    def _compute_distances(self, latents: Tensor) -> Tensor:
        offsets = self.centers.square().sum(dim=1) - 2 * latents @ self.centers.T
        return (latents.square().sum(dim=1) + offsets.amin(dim=1)).clamp(min=1e-6).sqrt()
