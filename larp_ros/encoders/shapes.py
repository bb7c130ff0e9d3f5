"""An encoder whose latent is the poses of a few rigid shapes, each of one color."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.keypoints import LATENT_SCALE, PairwiseFeatures
from larp_ros.encoders.photometry import create_coordinate_grid, normalize_exposure

MAX_SHAPE_COUNT = 3
"""A pixel's three channels can be unmixed into at most this many colors."""
MIN_COVERAGE = 0.15
"""The fraction of a pixel that is taken for noise."""
UNMIXING_RIDGE = 1e-3
MIN_AREA = 1e-3
MIN_RADIUS = 0.003
"""They keep an absent shape finite. The ONNX exporter removes an addend below about 1e-8."""
WINDOW_RADIUS = 3
"""In radii of gyration."""
HARMONIC_COUNT = 5
ANGLES = torch.arange(360) * (math.tau / 360)
"""The headings that are compared."""


class ShapeMeasures(NamedTuple):
    """The first two axes are (batch, MAX_SHAPE_COUNT). Lengths are in half images."""

    areas: Tensor
    """In pixels."""
    centroids: Tensor
    radii: Tensor
    """Of gyration."""
    harmonics: Tensor
    """Complex central moments, as real and imaginary parts in turn. A turn of the shape by an
    angle turns the k-th by k times that angle."""


class ShapeEncoder(Encoder):
    """Each shape gives its centroid as a keypoint. An asymmetric one adds a point at its heading.

    The heading is the angle at which the shape's moments best match those of its template.
    """

    allows_unused_dimensions = True
    background: Tensor
    filters: Tensor
    """Per pixel, the map from its color less the background's to each shape's coverage."""
    selection: Tensor
    """From all centroids and then all headings to the keypoints."""
    templates: Tensor
    """Per shape, the map from its harmonics to the log likelihood of each of `ANGLES`."""
    directions: Tensor
    coordinates: Tensor

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        pixel_count = view.size**2
        self.register_buffer("background", torch.ones(3, pixel_count))
        self.register_buffer("filters", torch.zeros(MAX_SHAPE_COUNT, 3, pixel_count))
        self.register_buffer("selection", torch.zeros(latent_size // 2, 2 * MAX_SHAPE_COUNT))
        templates = torch.zeros(MAX_SHAPE_COUNT, 2 * HARMONIC_COUNT, len(ANGLES))
        self.register_buffer("templates", templates)
        directions = torch.stack([ANGLES.cos(), ANGLES.sin()], dim=1)
        self.register_buffer("directions", directions, persistent=False)
        self.register_buffer("coordinates", create_coordinate_grid(view.size), persistent=False)

    def set_colors(self, background: Tensor, colors: Tensor) -> None:
        """Exposure-normalized: shapes (size, size, 3) and (shape_count, 3)."""
        self.background.copy_(background.flatten(0, 1).T)
        mixing = colors - self.background.T[:, None]
        gram = mixing @ mixing.mT + UNMIXING_RIDGE * torch.eye(len(colors))
        self.filters[: len(colors)] = torch.linalg.solve(gram, mixing).permute(1, 2, 0)

    def measure_shapes(self, images: Tensor) -> ShapeMeasures:
        differences = normalize_exposure(images).flatten(2) - self.background
        coverage = ((self.filters * differences[:, None]).sum(dim=2) - MIN_COVERAGE).relu()
        for is_final in (False, True):
            areas = coverage.sum(dim=2, keepdim=True) + MIN_AREA
            weights = coverage / areas
            centroids = weights @ self.coordinates
            x, y = (self.coordinates[:, axis] - centroids[..., axis, None] for axis in (0, 1))
            squared_distances = x * x + y * y
            squares = weights * squared_distances
            radii = (squares.sum(dim=2, keepdim=True) + MIN_RADIUS**2).sqrt()
            if not is_final:  # A trace of a distant shape would dominate the high moments.
                coverage = coverage * (squared_distances < (WINDOW_RADIUS * radii) ** 2)
        # The plain first moment is zero about the centroid, so the first harmonic is a third one.
        harmonics = [(squares * each).sum(dim=2, keepdim=True) / radii**3 for each in (x, y)]
        real, imaginary = weights * x, weights * y
        for order in range(2, HARMONIC_COUNT + 1):
            real, imaginary = real * x - imaginary * y, real * y + imaginary * x
            harmonics += [
                each.sum(dim=2, keepdim=True) / radii**order for each in (real, imaginary)
            ]
        return ShapeMeasures(areas[..., 0], centroids, radii[..., 0], torch.cat(harmonics, dim=2))

    def forward(self, images: Tensor) -> Tensor:
        measures = self.measure_shapes(images)
        log_likelihoods = (measures.harmonics[..., None] * self.templates).sum(dim=2)
        headings = functional.normalize(log_likelihoods.softmax(dim=2) @ self.directions, dim=2)
        vectors = torch.cat([measures.centroids, headings], dim=1)
        return LATENT_SCALE * (self.selection @ vectors).flatten(1)

    def create_feature_layer(self) -> nn.Module:
        return PairwiseFeatures(2 * len(self.selection))
