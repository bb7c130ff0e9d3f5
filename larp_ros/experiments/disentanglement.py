"""Latent traversals and disentanglement metrics."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from larp_ros.data.signals import Floats
from larp_ros.experiments.report import create_panels

DecodeFunction = Callable[[Tensor], Tensor]
"""Maps latents, shape (n, latent_size), to images in [0, 1], shape (n, size, size, 3)."""

MAX_START_COUNT = 8
"""Latents from which each dimension is traversed."""
TRAVERSAL_LENGTH = 7
"""Images in one traversal."""
TRAVERSAL_QUANTILES = (0.02, 0.98)
"""Quantiles of a latent dimension at which its traversal starts and ends."""
HISTOGRAM_BIN_COUNT = 16
"""Bins per variable in the mutual information estimate."""
MIN_ACTIVE_VARIANCE = 0.02
"""A latent dimension is active if its variance fraction exceeds this."""
VARIANCE_EPSILON = 1e-5
"""Prevents division by zero for a decoder with constant output."""


@torch.no_grad()
def decode_traversals(decode: DecodeFunction, latents: Tensor) -> Tensor:
    """Sweep each latent dimension over its range, with the other dimensions held constant.

    Returns:
        Images, shape (latent_size, start_count, TRAVERSAL_LENGTH, size, size, 3).
    """
    latent_size = latents.shape[1]
    starts = latents[:: len(latents) // MAX_START_COUNT + 1]
    values = latents.quantile(torch.linspace(*TRAVERSAL_QUANTILES, TRAVERSAL_LENGTH), 0)
    grid = starts[None, :, None].repeat(latent_size, 1, TRAVERSAL_LENGTH, 1)
    for dimension in range(latent_size):
        grid[dimension, ..., dimension] = values[:, dimension]
    return decode(grid.flatten(0, 2)).clamp(0, 1).unflatten(0, grid.shape[:3])


@torch.no_grad()
def compute_variance_fractions(decode: DecodeFunction, latents: Tensor) -> Floats:
    """Return the pixel variance of each dimension's traversal, over that of all decoded `latents`.

    This is the activity measure of the Enriched Latent Spaces paper, normalized.
    """
    total_variance = decode(latents).clamp(0, 1).var(dim=0).mean() + VARIANCE_EPSILON
    variances = decode_traversals(decode, latents).var(dim=2).flatten(1).mean(dim=1)
    return (variances / total_variance).numpy()


def compute_information_gaps(latents: Floats, factors: Mapping[str, Floats]) -> dict[str, float]:
    """Return the mutual information gap (Chen et al., 2018) of each non-constant true factor.

    The gap is 1 if exactly one latent dimension determines the factor. It is 0 if no dimension
    carries information about the factor, or if two carry equally much.
    """
    gaps = {}
    for name, values in factors.items():
        entropy = _compute_mutual_information(values, values)
        if entropy:
            scores = [_compute_mutual_information(column, values) for column in latents.T]
            # The zeros define the gap for fewer than two latent dimensions.
            second_highest, highest = sorted([0, 0, *scores])[-2:]
            gaps[name] = (highest - second_highest) / entropy
    return gaps


def _compute_mutual_information(first: Floats, second: Floats) -> float:
    """Estimate the mutual information from a 2-D histogram, in nats."""
    joint = np.histogram2d(first, second, HISTOGRAM_BIN_COUNT)[0] / len(first)
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    is_occupied = joint > 0
    return float((joint[is_occupied] * np.log(joint[is_occupied] / independent[is_occupied])).sum())


def plot_image_rows(images: Tensor, labels: Sequence[str]) -> Figure:
    """Plot `images`, shape (len(labels), column_count, size, size, 3), as one row per label."""
    figure, panels = create_panels(len(images), 1, (7, 1.05))
    for axes, row, label in zip(panels[:, 0], images, labels, strict=True):
        axes.imshow(np.hstack(list(row.numpy())))
        axes.set(ylabel=label, xticks=[], yticks=[])
    return figure
