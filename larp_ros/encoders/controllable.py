"""The default encoder for continuous actions: the part of the scene that the commands control."""

from typing import Self

import torch
from torch import Tensor, nn

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.joint_features import JointFeatures
from larp_ros.encoders.layers import create_mlp
from larp_ros.encoders.photometry import create_coordinate_grid, normalize_exposure, split_cameras

KEYPOINT_COUNT = 12
APPEARANCE_SIZE = 4
FEATURE_SIZE = 2 * KEYPOINT_COUNT + APPEARANCE_SIZE
"""Per camera."""
APPEARANCE_SCALE = 0.3
"""Gives an appearance feature about the range of a keypoint's coordinate."""
CELL_SIZE = 4
"""Side of one heatmap cell, in pixels."""
CHANNEL_COUNT = 24
HEATMAP_SHARPNESS = 2
"""Inverse temperature of the spatial softmax."""
HEAD_HIDDEN_SIZE = 64
HEAD_INPUT_GAIN = 4
"""Scales the features' variation to a magnitude of about 1."""


class FeatureDetector(nn.Module):
    """Keypoints from a spatial softmax, and the appearance under them.

    The appearance shows what the keypoints are too coarse for, such as a small body's heading.
    """

    background: Tensor
    cell_coordinates: Tensor

    def __init__(self, image_size: int) -> None:
        super().__init__()
        coordinates = create_coordinate_grid(image_size // CELL_SIZE)
        self.register_buffer("background", torch.ones(image_size, image_size, 3))
        self.register_buffer("cell_coordinates", coordinates, persistent=False)
        self.layers = nn.Sequential(
            nn.Conv2d(6, 16, 4, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, CHANNEL_COUNT, 4, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(CHANNEL_COUNT, 16, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, CHANNEL_COUNT, 3, padding=2, dilation=2),
            nn.ReLU(inplace=True),
        )
        self.heatmap_layer = nn.Linear(CHANNEL_COUNT, KEYPOINT_COUNT)
        self.heatmap_bias = nn.Parameter(torch.zeros(KEYPOINT_COUNT, len(coordinates)))
        self.appearance_layer = nn.Linear(CHANNEL_COUNT, APPEARANCE_SIZE)
        self.colors = nn.Parameter(torch.zeros(KEYPOINT_COUNT, 4))
        """The color of each keypoint's part. Only its training loss reads it."""

    def forward(self, images: Tensor) -> Tensor:
        """Shape (batch, FEATURE_SIZE): each keypoint's x and y in [-1, 1], then the appearance."""
        pixels = normalize_exposure(images)
        foreground = pixels - self.background.permute(2, 0, 1)
        cells = self.layers(torch.cat([2 * foreground, pixels - 1], dim=1)).flatten(2).mT
        logits = self.heatmap_layer(cells).mT + self.heatmap_bias
        heatmaps = (HEATMAP_SHARPNESS * logits).softmax(dim=2)
        pooled = heatmaps.mean(dim=1, keepdim=True).detach() @ cells
        appearance = APPEARANCE_SCALE * self.appearance_layer(pooled[:, 0])
        return torch.cat([(heatmaps @ self.cell_coordinates).flatten(1), appearance], dim=1)


class FeatureExtractor(nn.ModuleList):
    """One detector per camera."""

    @property
    def backgrounds(self) -> list[Tensor]:
        return [detector.get_buffer("background") for detector in self]

    def forward(self, frames: Tensor) -> Tensor:
        pairs = zip(self, split_cameras(frames), strict=True)
        return torch.cat([detector(images) for detector, images in pairs], dim=1)


class LatentHead(nn.Module):
    """A linear map of the features, plus a nonlinear correction."""

    feature_mean: Tensor

    def __init__(self, feature_size: int, latent_size: int) -> None:
        super().__init__()
        self.register_buffer("feature_mean", torch.zeros(feature_size))
        self.linear = nn.Linear(feature_size, latent_size)
        self.correction = create_mlp(feature_size, HEAD_HIDDEN_SIZE, latent_size)

    def forward(self, features: Tensor) -> Tensor:
        inputs = HEAD_INPUT_GAIN * (features - self.feature_mean)
        return self.linear(inputs) + self.correction(inputs)


class ControllableEncoder(Encoder):
    allows_unused_dimensions = True
    is_pretrained = True

    def __init__(
        self,
        view: View,
        latent_size: int,
        settings: EncoderSettings,
        camera_count: int = 1,
        joint_count: int = 0,
    ) -> None:
        super().__init__(view, latent_size, settings)
        self.detectors = FeatureExtractor(FeatureDetector(view.size) for _ in range(camera_count))
        self.joint_features = JointFeatures(joint_count) if joint_count else None
        self.head = LatentHead(camera_count * FEATURE_SIZE + 2 * joint_count, latent_size)

    @classmethod
    def from_metadata(cls, metadata: ModelMetadata) -> Self:
        counts = (len(metadata.views), len(metadata.observed_joints))
        return cls(metadata.view, metadata.latent_size, metadata.training, *counts)

    def forward(self, images: Tensor, joint_positions: Tensor | None = None) -> Tensor:
        features = self.detectors(images)
        if self.joint_features:
            features = torch.cat([features, self.joint_features(joint_positions)], dim=1)
        return self.head(features)
