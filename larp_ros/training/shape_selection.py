"""Finds the rigid shapes of one color each that make up a scene's foreground, in closed form."""

import math

import torch
from torch import Tensor

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset
from larp_ros.encoders.photometry import normalize_exposure
from larp_ros.encoders.shapes import ANGLES, HARMONIC_COUNT, MAX_SHAPE_COUNT, ShapeEncoder
from larp_ros.training.background import BackgroundModel
from larp_ros.training.keypoint_selection import BACKGROUND_SAMPLE_COUNT, create_keypoint_reference
from larp_ros.training.reference_embedding import (
    ReferenceEmbedding,
    encode_in_batches,
    select_even_indices,
)

PIXEL_COUNT = 3000
MIN_FOREGROUND = 0.5
COLOR_TOLERANCE = 0.06
"""As a distance between exposure-normalized colors."""
MAX_UNEXPLAINED_FRACTION = 0.02
"""Of the foreground's pixels."""
MAX_SIZE_SPREAD = 0.25
"""The range from the 10th to the 90th percentile of a rigid shape's size, over its median."""
ALIGNMENT_ITERATION_COUNT = 4
MIN_HARMONIC_VARIANCE = 1e-5
DISTINCT_ANGLE = 0.5
MIN_ASYMMETRY = 0.4
"""A shape has a heading if each turn by that many radians or more changes its harmonics by this."""
HEADING_DISTANCE = 1.5
"""Of a heading's keypoint from its centroid, in radii of gyration. That is near the outline."""


def find_shapes(rig: Rig, dataset: Dataset) -> tuple[ShapeEncoder, ReferenceEmbedding]:
    """Raises LarpError unless rigid shapes explain the foreground."""
    frames = torch.from_numpy(dataset.frames)
    sample = frames[select_even_indices(len(frames), BACKGROUND_SAMPLE_COUNT)]
    background = BackgroundModel(sample)
    colors = _find_colors(background, sample)
    encoder = ShapeEncoder(dataset.view, 0, rig.training)
    encoder.set_colors(background.background, colors)
    areas, _, radii, harmonics = encoder.measure_shapes(sample)
    _check_rigidity("area", areas[:, : len(colors)])
    _check_rigidity("radius", radii[:, : len(colors)])  # Two shapes in one color keep their area.
    median = areas[:, : len(colors)].quantile(0.5, dim=0)
    centroids, headings = torch.eye(2 * MAX_SHAPE_COUNT).chunk(2)
    rows = []
    for index in median.argsort(descending=True):
        rows.append(centroids[index])
        typical_index = int((areas[:, index] - median[index]).abs().argmin())
        if (template := _fit_template(harmonics[:, index], typical_index)) is not None:
            encoder.templates[index] = template
            distance = HEADING_DISTANCE * radii[:, index].median()
            rows.append(centroids[index] + distance * headings[index])
    encoder.selection = torch.stack(rows)
    return encoder, create_keypoint_reference(
        encoder, background, encode_in_batches(encoder, frames)
    )


def _check_rigidity(name: str, sizes: Tensor) -> None:
    """`sizes` has one row per frame, and one column per color."""
    low, median, high = sizes.quantile(torch.tensor([0.1, 0.5, 0.9]), dim=0)
    if not (spread := float(((high - low) / median).max())) <= MAX_SIZE_SPREAD:
        raise LarpError(
            f"representation 'shapes' needs up to {MAX_SHAPE_COUNT} rigid, unoccluded shapes, each "
            f"of its own color, and one color's {name} varies by {spread:.0%}, above "
            f"{MAX_SIZE_SPREAD:.0%}; use 'keypoints'"
        )


def _find_colors(background: BackgroundModel, frames: Tensor) -> Tensor:
    """Greedily add the most common color among the pixels that no mixture explains yet."""
    is_foreground = background.compute_foreground(frames) > MIN_FOREGROUND
    indices = select_even_indices(int(is_foreground.sum()), PIXEL_COUNT)
    pixels = normalize_exposure(frames).permute(0, 2, 3, 1)[is_foreground][indices]
    backgrounds = background.background.expand(len(frames), -1, -1, -1)[is_foreground][indices]
    unexplained = pixels
    colors: list[Tensor] = []
    while len(colors) < MAX_SHAPE_COUNT:
        is_similar = torch.cdist(unexplained, unexplained) < COLOR_TOLERANCE
        colors.append(unexplained[is_similar[is_similar.sum(dim=1).argmax()]].mean(dim=0))
        mixing = (torch.stack(colors) - backgrounds[:, None]).mT
        differences = (pixels - backgrounds)[..., None]
        residuals = differences - mixing @ (mixing.pinverse() @ differences)
        unexplained = pixels[residuals.norm(dim=(1, 2)) > 2 * COLOR_TOLERANCE]
        if len(unexplained) < MAX_UNEXPLAINED_FRACTION * len(pixels):
            break
    return torch.stack(colors)


def _fit_template(harmonics: Tensor, initial_index: int) -> Tensor | None:
    """One shape's entry of `ShapeEncoder.templates`, or None if the shape is symmetric."""
    moments = torch.view_as_complex(harmonics.unflatten(1, (-1, 2)).contiguous())
    orders = torch.arange(1, HARMONIC_COUNT + 1)
    turns = torch.exp(1j * ANGLES[:, None] * orders)
    mean = moments[initial_index]
    variances = torch.ones(HARMONIC_COUNT)
    for _ in range(ALIGNMENT_ITERATION_COUNT):
        scores = (moments @ (turns * mean / variances).conj().T).real
        aligned = moments / turns[scores.argmax(dim=1)]
        mean = aligned.mean(dim=0)
        variances = (aligned - mean).abs().square().median(dim=0).values + MIN_HARMONIC_VARIANCE
    mean = mean * torch.exp(-1j * mean[0].angle() * orders)  # The same heading in every training.
    changes = (turns[ANGLES.cos() < math.cos(DISTINCT_ANGLE)] * mean - mean).norm(dim=1)
    if changes.min() < MIN_ASYMMETRY:
        return None
    return torch.view_as_real(turns * mean / variances).flatten(1).T
