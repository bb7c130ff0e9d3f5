"""An encoder whose latent is the image coordinates of a few keypoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.photometry import create_coordinate_grid, normalize_exposure

CANDIDATE_COUNT = 12
CELL_SIZE = 4
"""Side of one heatmap cell, in pixels."""
HEATMAP_SHARPNESS = 4
"""Inverse temperature of the spatial softmax."""
LATENT_SCALE = 3.0
"""The latent value at the image's edge. A part that crosses the image then has unit variance."""
CONTACT_DISTANCE = 0.5
"""The distance in the latent within which two parts may touch."""


class KeypointDetector(nn.Module):
    """A fully convolutional network with a spatial softmax, so it is translation equivariant."""

    background: Tensor
    contrast: Tensor
    cell_coordinates: Tensor

    def __init__(self, image_size: int) -> None:
        super().__init__()
        self.register_buffer("background", torch.ones(image_size, image_size, 3))
        self.register_buffer("contrast", torch.ones(()))
        # The outer cells sit on the border, so that a keypoint can reach the very edge.
        coordinates = create_coordinate_grid(image_size // CELL_SIZE)
        self.register_buffer("cell_coordinates", coordinates, persistent=False)
        self.layers = nn.Sequential(
            nn.Conv2d(3, 16, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 32, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(32, 16, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, padding=2, dilation=2),
            nn.ReLU(),
            nn.Conv2d(32, CANDIDATE_COUNT, 1),
        )
        self.hues = nn.Parameter(torch.zeros(CANDIDATE_COUNT, 3))
        """The direction in RGB in which each candidate's part differs from the background."""
        self.hue_scales = nn.Parameter(torch.eye(3).repeat(CANDIDATE_COUNT, 1, 1) / 10)
        """A square root of each hue's covariance."""

    def extract_foreground(self, images: Tensor) -> Tensor:
        """Shape (batch, 3, size, size)."""
        return 2 * (normalize_exposure(images) - self.background.permute(2, 0, 1)) / self.contrast

    def compute_heatmaps(self, foreground: Tensor) -> Tensor:
        """Shape (batch, CANDIDATE_COUNT, cell_count). Each heatmap sums to 1."""
        return (HEATMAP_SHARPNESS * self.layers(foreground)).flatten(2).softmax(dim=2)

    def forward(self, images: Tensor) -> Tensor:
        """Each candidate's x and y in [-1, 1], shape (batch, CANDIDATE_COUNT, 2)."""
        return self.compute_heatmaps(self.extract_foreground(images)) @ self.cell_coordinates


class KeypointEncoder(Encoder):
    """The coordinates of the candidates that `training.keypoint_selection` chose."""

    allows_unused_dimensions = True
    is_pretrained = True

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        keypoint_count = latent_size // 2
        self.detector = KeypointDetector(view.size)
        self.selection = nn.Parameter(torch.eye(keypoint_count, CANDIDATE_COUNT))
        self.cue_feature_size = 3 * keypoint_count

    def forward(self, images: Tensor) -> Tensor:
        return LATENT_SCALE * (self.selection @ self.detector(images)).flatten(1)

    def create_feature_layer(self) -> nn.Module:
        return PairwiseFeatures(2 * len(self.selection))

    def extract_cue_features(self, images: Tensor, latents: Tensor) -> Tensor:
        """The color under each keypoint. It is not in the latent, so it cannot beat an override."""
        foreground = self.detector.extract_foreground(images)
        cell_colors = functional.avg_pool2d(foreground, CELL_SIZE).flatten(2)
        colors = self.selection @ self.detector.compute_heatmaps(foreground) @ cell_colors.mT
        return functional.normalize(colors, dim=2).flatten(1)


class PairwiseFeatures(nn.Module):
    """Appends the direction and the proximity of each pair of keypoints.

    Contact and reward depend on those, so what is learned at one position holds at all.
    """

    difference_matrix: Tensor
    sum_matrix: Tensor

    def __init__(self, latent_size: int) -> None:
        super().__init__()
        keypoints = torch.eye(latent_size // 2)
        first, second = torch.triu_indices(len(keypoints), len(keypoints), 1)
        # Products with constant matrices are far faster than slices of small arrays.
        differences = torch.kron(keypoints[first] - keypoints[second], torch.eye(2))
        sums = torch.eye(len(first)).repeat_interleave(2, dim=0)
        self.register_buffer("difference_matrix", differences.T.contiguous(), persistent=False)
        self.register_buffer("sum_matrix", sums, persistent=False)

    def forward(self, latent: Tensor) -> Tensor:
        if not len(self.sum_matrix):  # One keypoint has no pair; ONNX Runtime rejects empty arrays.
            return latent
        offsets = latent @ self.difference_matrix
        return torch.cat([latent, *describe_vectors(offsets, self.sum_matrix)], dim=1)


def describe_vectors(
    vectors: Tensor, sum_matrix: Tensor, scale: float = CONTACT_DISTANCE
) -> list[Tensor]:
    """Directions and proximities: bounded inputs that resolve lengths near `scale` best.

    `vectors` is flat, and `sum_matrix` adds each one's x and y.
    """
    lengths = ((vectors * vectors) @ sum_matrix + scale**2).sqrt()
    return [2 * vectors / (lengths @ sum_matrix.T), 4 * scale / lengths - 2]
