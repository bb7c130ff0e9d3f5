"""A coarse embedding of each frame's pose, computed in closed form and without labels.

A prediction loss alone can map left and right to one latent. This embedding has no such aliasing,
and training anchors the latent to it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from larp_ros.config.component_settings import MAX_LATENT_SIZE
from larp_ros.training.background import BackgroundModel
from larp_ros.training.projections import compute_principal_components, compute_slow_features

BATCH_SIZE = 64
"""Frames per call of a network."""
CHUNK_SIZE = 1024
"""Frames per call of cheaper operations."""
BACKGROUND_SAMPLE_COUNT = 1500
MASK_SIZE = 16
SILHOUETTE_SIZE = 12
FINE_BLUR = 0.07
COARSE_BLUR = 0.3
"""Standard deviations, as fractions of the image's side."""
DEFAULT_MAX_SIZE = 8
"""The latent size if no smaller one is free of aliasing, for up to four motors."""
MAX_ALIASING_RATE = 0.02
ALIASING_SAMPLE_COUNT = 3000
NEIGHBOR_COUNT = 5
ALIASED_DISTANCE = 0.6
MIN_STRICT_DISTANCE = 0.15
"""Silhouette distances between latent neighbors, as fractions of the mean over all pairs."""
DENSITY_SAMPLE_COUNT = 1000
DENSITY_RADIUS = 0.4
"""As a fraction of the mean distance between two frames."""


@dataclass(frozen=True)
class ReferenceEmbedding:
    """Each tensor has one row per frame."""

    background_model: BackgroundModel
    silhouettes: Tensor
    """Blurred foreground masks, or keypoints. Frames that look alike are close."""
    compute_silhouettes: Callable[[Tensor], Tensor]
    """The same for other frames."""
    embeddings: Tensor
    sample_weights: Tensor
    """Larger for frames whose pose is rare."""

    def compute_aliasing_rate(self, latents: Tensor, is_strict: bool = False) -> float:
        """The weighted fraction of nearest neighbors in `latents` whose silhouettes differ widely.

        `is_strict` also counts those that differ more than the nearest 1% of all frames do.
        """
        indices = select_even_indices(len(latents), ALIASING_SAMPLE_COUNT)
        weights = self.sample_weights[indices]
        latent_distances = torch.cdist(latents[indices], latents[indices])
        neighbors = latent_distances.topk(NEIGHBOR_COUNT + 1, largest=False).indices[:, 1:]
        distances = torch.cdist(self.silhouettes[indices], self.silhouettes[indices])
        mean_distance = weights @ distances @ weights / weights.sum() ** 2
        threshold = ALIASED_DISTANCE * mean_distance
        if is_strict:
            local_threshold = 1.5 * distances.quantile(0.01, dim=1, keepdim=True)
            threshold = local_threshold.clamp(MIN_STRICT_DISTANCE * mean_distance, threshold)
        is_aliased = distances.gather(1, neighbors) > threshold
        return float(is_aliased.float().mean(dim=1) @ weights / weights.sum())

    def compute_distances(self, frame: Tensor) -> Tensor:
        """Each frame's distance from `frame`, where two unrelated poses have about 1."""
        distances = (self.silhouettes - self.compute_silhouettes(frame)).norm(dim=1)
        return distances / self.silhouettes.norm(dim=1).median()


def select_even_indices(count: int, max_count: int) -> Tensor:
    """At most `max_count` evenly spaced indices below `count`."""
    return torch.linspace(0, count - 1, min(count, max_count)).long()


@torch.no_grad()
def encode_in_batches(encoder: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    batches = zip(*(each.split(BATCH_SIZE) for each in inputs), strict=True)
    return torch.cat([encoder(*batch) for batch in batches])


def fit_reference_embedding(
    frames: Tensor, pairs: Tensor, motor_count: int, size: int | None = None
) -> ReferenceEmbedding:
    """Embed `frames` in `size` whitened dimensions, or else in the fewest without aliasing.

    `pairs`, shape (2, count), are the indices of frames that are close in time.
    """
    background = BackgroundModel(frames[select_even_indices(len(frames), BACKGROUND_SAMPLE_COUNT)])
    masks = torch.cat([_compute_masks(background, chunk) for chunk in frames.split(CHUNK_SIZE)])
    silhouettes = _blur(masks, FINE_BLUR)
    weights = compute_sample_weights(silhouettes)
    components = compute_principal_components(_blur(masks, COARSE_BLUR), weights)
    reference = ReferenceEmbedding(
        background,
        silhouettes,
        lambda others: _blur(_compute_masks(background, others), FINE_BLUR),
        components[:, : size or 2],
        weights,
    )
    centroids = components[:, :2]
    if motor_count <= 2 and reference.compute_aliasing_rate(centroids, True) < MAX_ALIASING_RATE:
        return reference  # The position in the image determines the pose.
    features = compute_slow_features(silhouettes, weights, pairs)
    size = size or _select_size(reference, features, motor_count)
    return replace(reference, embeddings=features[:, :size])


def compute_sample_weights(features: Tensor) -> Tensor:
    """The inverse of each row's density among `features`."""
    sample = features[select_even_indices(len(features), DENSITY_SAMPLE_COUNT)]
    radius = DENSITY_RADIUS * torch.pdist(sample).mean()
    chunks = features.split(CHUNK_SIZE)
    densities = torch.cat([(torch.cdist(c, sample) < radius).float().mean(dim=1) for c in chunks])
    # The harmonic mean is a typical pose's density, however long the mechanism rested in one.
    return 1 / (densities + 0.2 / (1 / (densities + 0.002)).mean())


def _select_size(reference: ReferenceEmbedding, features: Tensor, motor_count: int) -> int:
    for size in range(max(2 * motor_count, 3), DEFAULT_MAX_SIZE):
        if reference.compute_aliasing_rate(features[:, :size]) < MAX_ALIASING_RATE / 4:
            return size
    return min(max(2 * motor_count, DEFAULT_MAX_SIZE), MAX_LATENT_SIZE)


def _compute_masks(background: BackgroundModel, frames: Tensor) -> Tensor:
    """Foreground masks that each sum to 1, shape (count, MASK_SIZE, MASK_SIZE)."""
    masks = functional.adaptive_avg_pool2d(background.compute_foreground(frames), MASK_SIZE)
    return masks / (masks.sum(dim=(1, 2), keepdim=True) + 1e-3)


def _blur(masks: Tensor, std: float) -> Tensor:
    """A Gaussian blur, sampled on a grid: shape (count, SILHOUETTE_SIZE**2)."""
    offsets = torch.linspace(0, 1, SILHOUETTE_SIZE)[:, None] - torch.linspace(0, 1, MASK_SIZE)
    kernel = torch.exp(-0.5 * (offsets / std) ** 2)
    return (kernel @ masks @ kernel.T).flatten(1)
