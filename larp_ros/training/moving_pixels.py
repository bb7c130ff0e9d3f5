"""Samples the pixels that probably belong to the mechanism."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from larp_ros.encoders.photometry import create_coordinate_grid, normalize_exposure
from larp_ros.training.background import BATCH_SIZE, BackgroundModel
from larp_ros.training.point_sampling import select_diverse_rows

PIXEL_COUNT = 96
CANDIDATE_COUNT = 3 * PIXEL_COUNT
PALETTE_SIZE = 48
PALETTE_POOL_SIZE = 4000
PALETTE_BANDWIDTH = 0.08
"""Twice the variance of the kernel that smooths a histogram of colors."""
QUIET_QUANTILE = 0.6
"""Of the moving area. The frames below it rarely show anything but the mechanism."""
PERSISTENCE_FACTOR = 2
"""A color is persistent if its median area is at least its peak area over this factor."""
MAX_AREA_RATIO = 1.5
"""Frames with more than this multiple of the median area get less weight."""
GAP_FACTORS = (1, 4)
"""Of `gap`, to the frames that a frame is compared with on each side."""
NEIGHBORHOOD_RADIUS = 0.12
"""Within which persistence is averaged, in half images."""


class MovingPixels(NamedTuple):
    positions: Tensor
    """In [-1, 1], shape (frame_count, PIXEL_COUNT, 2)."""
    colors: Tensor
    """Chromaticity and log brightness, shape (frame_count, PIXEL_COUNT, 4)."""
    frame_weights: Tensor
    """In [0, 1]. Low for a frame with too little or too much motion to be the mechanism's."""


def sample_moving_pixels(
    background: BackgroundModel, frames: Tensor, indices: Tensor, gap: int
) -> MovingPixels:
    """Sample `frames[indices]` where they differ from the background and from `gap` frames away.

    A pixel has more weight if its color is always in view, as a passer-by's is not. It also has
    more if its color is rare or its position seldom moves, so that a small free body counts as
    much as a large part that only shakes.
    """
    batches = (_sample_batch(background, frames, each, gap) for each in indices.split(BATCH_SIZE))
    pixels, colors, areas = map(torch.cat, zip(*batches, strict=True))
    persistence, color_frequencies = _rate_colors(colors, areas)
    size = frames.shape[1]
    positions = create_coordinate_grid(size)[pixels]
    # The outline of a passer-by blends with the background, into colors that are persistent.
    persistence = persistence * _average_locally(persistence, positions) ** 4
    counts = torch.bincount(pixels.flatten(), persistence.flatten(), size**2)
    frequencies = functional.avg_pool2d(counts.view(1, size, size), 3, 1, 1).flatten()[pixels]
    weights = persistence / (color_frequencies + 0.02).sqrt()
    weights /= frequencies / frequencies.median() + 0.1
    choices = torch.multinomial(weights + 1e-9, PIXEL_COUNT, replacement=True)
    ratios = persistence.mean(dim=1) * areas
    ratios /= ratios.quantile(QUIET_QUANTILE) + 1e-9
    return MovingPixels(
        positions.take_along_dim(choices[..., None], dim=1),
        colors.take_along_dim(choices[..., None], dim=1),
        torch.minimum(ratios, (MAX_AREA_RATIO / ratios).square()).clamp(max=1),
    )


def sample_by_weight(weights: Tensor, count: int) -> Tensor:
    """A systematic sample of each row's column indices, shape (rows, count)."""
    cumulative = weights.cumsum(dim=1)
    fractions = (torch.arange(count) + torch.rand(len(weights), 1)) / count
    indices = torch.searchsorted(cumulative, fractions * cumulative[:, -1:])
    return indices.clamp(max=weights.shape[1] - 1)


def _sample_batch(
    background: BackgroundModel, frames: Tensor, indices: Tensor, gap: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Flat pixel indices and colors of `CANDIDATE_COUNT` candidates, and each moving area."""
    offsets = gap * torch.outer(torch.tensor([-1, 1]), torch.tensor(GAP_FACTORS))
    neighbors = frames[(indices + offsets[..., None]) % len(frames)]
    masks = background.compute_moving_foreground(frames[indices], neighbors)
    weights = masks / (functional.avg_pool2d(masks, 5, 1, 2) + 0.2)  # Favors thin parts.
    pixels = sample_by_weight(weights.flatten(1) + 1e-9, CANDIDATE_COUNT)
    rgb = normalize_exposure(frames[indices]).flatten(2).mT.take_along_dim(pixels[..., None], 1)
    brightness = rgb.sum(dim=2, keepdim=True) + 0.15
    colors = torch.cat([3 * rgb / brightness, 0.7 * brightness.log()], dim=2)
    return pixels, colors, masks.sum(dim=(1, 2))


def _average_locally(values: Tensor, positions: Tensor) -> Tensor:
    """The mean of each frame's `values`, shape (frames, count), around each of its `positions`."""
    means = []
    for batch, points in zip(values.split(BATCH_SIZE), positions.split(BATCH_SIZE), strict=True):
        is_near = (torch.cdist(points, points) < NEIGHBORHOOD_RADIUS).float()
        means.append((is_near @ batch[..., None])[..., 0] / is_near.sum(dim=2))
    return torch.cat(means)


def _rate_colors(colors: Tensor, areas: Tensor) -> tuple[Tensor, Tensor]:
    """For each pixel, in [0, 1]: how persistent its color is over time, and how common."""
    pool = colors.flatten(0, 1)
    palette = select_diverse_rows(
        pool[torch.randint(len(pool), (PALETTE_POOL_SIZE,))], PALETTE_SIZE
    )
    bins = torch.cat([torch.cdist(each, palette).argmin(2) for each in colors.split(BATCH_SIZE)])
    histograms = torch.zeros(len(bins), PALETTE_SIZE).scatter_add(
        1, bins, areas[:, None].expand_as(bins)
    )
    histograms @= torch.exp(-torch.cdist(palette, palette).square() / PALETTE_BANDWIDTH)
    typical, peak = histograms.quantile(torch.tensor([QUIET_QUANTILE, 0.95]), dim=0) + 1e-9
    # Each frame's own area counts too, so a color that a passer-by shares is trusted without them.
    excess = (peak * histograms).sqrt() / typical
    persistence = (PERSISTENCE_FACTOR / excess).clamp(max=1) ** 3
    return persistence.gather(1, bins), (typical / typical.max())[bins]
