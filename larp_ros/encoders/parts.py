"""The default encoder of a MuJoCo task: it finds each part of the model, whatever the scene."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.view import View
from larp_ros.data.part_dataset import MOMENT_COUNT
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.layers import create_mlp
from larp_ros.encoders.photometry import create_coordinate_grid, to_channels_first

CELL_SIZE = 4
"""Side of one heatmap cell, in pixels."""
CHANNEL_COUNT = 32
CONTEXT_CHANNEL_COUNT = 40
FREE_FEATURE_COUNT = 1
"""Per part, with no target of their own. They carry shading, for example."""
FEATURE_SIZE = MOMENT_COUNT + FREE_FEATURE_COUNT + 1
"""Per part. The last feature is the logit that it is visible."""
REGRESSION_SCALE = 0.1
"""A typical offset of a part's centroid from a cell, or a typical extent, in half images."""
MAX_ABSENCE = 0.3
"""Of the moving parts' mean probability to be missing. Few training images lack them."""
HEAD_HIDDEN_SIZE = 128
HEAD_INPUT_GAINS = (3, 3, 12, 12, 12, 6)


class Detection(NamedTuple):
    features: Tensor
    """Shape (batch, part_count, FEATURE_SIZE)."""
    log_heatmaps: Tensor
    """Shape (batch, part_count, cell_count)."""


class PartDetector(nn.Module):
    """Each cell votes for the moments of each part's silhouette. A heatmap weights the votes."""

    cell_coordinates: Tensor

    def __init__(self, image_size: int, part_count: int) -> None:
        super().__init__()
        side = image_size // CELL_SIZE
        coordinates = create_coordinate_grid(side) * (1 - 1 / side)
        self.register_buffer("cell_coordinates", coordinates, persistent=False)
        width = CONTEXT_CHANNEL_COUNT
        self.stem = nn.Sequential(
            *_create_block(3, 16, 4, stride=2), *_create_block(16, CHANNEL_COUNT, 4, stride=2)
        )
        self.reduction = nn.Sequential(*_create_block(CHANNEL_COUNT, width, 4, stride=2))
        self.context = nn.Sequential(
            *_create_block(width, width, 3), *_create_block(width, width, 3, dilation=2)
        )
        self.expansion = nn.Conv2d(width, CHANNEL_COUNT, 1)
        self.fusion = nn.Sequential(*_create_block(CHANNEL_COUNT, CHANNEL_COUNT, 3))
        self.heatmap_layer = nn.Linear(CHANNEL_COUNT, part_count)
        self.vote_weights = nn.Parameter(torch.zeros(part_count, CHANNEL_COUNT + 2, FEATURE_SIZE))
        nn.init.normal_(self.vote_weights, std=0.02)

    def forward(self, images: Tensor) -> Detection:
        # On a log scale, color differences do not depend on the light's intensity.
        pixels = (to_channels_first(images) + 12).log()
        fine = self.stem(2 * pixels - (pixels.mean(dim=1, keepdim=True) + 4.5))
        coarse = self.reduction(fine)
        coarse = self.expansion(coarse + self.context(coarse))
        cells = self.fusion(fine + functional.interpolate(coarse, scale_factor=2)).flatten(2).mT
        logits = self.heatmap_layer(cells).mT
        log_heatmaps = logits.log_softmax(dim=2)
        heatmaps = log_heatmaps.exp()
        peaks = (heatmaps * logits).sum(dim=2, keepdim=True) / 4
        pooled = torch.cat([heatmaps @ cells, peaks, torch.ones_like(peaks)], dim=2)
        votes = (pooled.transpose(0, 1) @ self.vote_weights).transpose(0, 1)
        centroids = heatmaps @ self.cell_coordinates + REGRESSION_SCALE * votes[..., :2]
        features = [centroids, REGRESSION_SCALE * votes[..., 2:-1], 2 * votes[..., -1:]]
        return Detection(torch.cat(features, dim=2), log_heatmaps)


class PoseHead(nn.Module):
    """From the parts' features to the latent and then the normalized properties."""

    input_gains: Tensor

    def __init__(self, part_count: int, output_size: int) -> None:
        super().__init__()
        self.register_buffer("input_gains", torch.tensor(HEAD_INPUT_GAINS), persistent=False)
        self.linear = nn.Linear(part_count * FEATURE_SIZE, output_size)
        self.correction = create_mlp(part_count * FEATURE_SIZE, HEAD_HIDDEN_SIZE, output_size)

    def forward(self, features: Tensor) -> Tensor:
        visibilities = (2 * features[..., -1:].detach()).sigmoid()
        inputs = torch.cat([self.input_gains * features[..., :-1], 1 - visibilities], dim=2)
        inputs = (inputs * functional.pad(visibilities.expand(-1, -1, 6), (0, 1), value=1)).flatten(
            1
        )
        return self.linear(inputs) + self.correction(inputs)


class PartEncoder(Encoder):
    """Its latent is the pose as the simulator's own camera would see it."""

    allows_unused_dimensions = True
    is_pretrained = True
    regresses_cues = True

    def __init__(
        self,
        view: View,
        latent_size: int,
        settings: EncoderSettings,
        part_counts: tuple[int, int] = (1, 0),
        cue_count: int = 0,
    ) -> None:
        """`part_counts` are those of the moving parts and of the landmarks."""
        super().__init__(view, latent_size, settings)
        self.latent_size = latent_size
        self.moving_count = part_counts[0]
        self.detector = PartDetector(view.size, sum(part_counts))
        self.head = PoseHead(sum(part_counts), latent_size + cue_count)

    @classmethod
    def from_metadata(cls, metadata: ModelMetadata) -> Self:
        assert metadata.parts
        counts = (metadata.parts.moving_count, metadata.parts.landmark_count)
        cue_count = len(metadata.parts.property_names)
        return cls(metadata.view, metadata.latent_size, metadata.training, counts, cue_count)

    def forward(self, images: Tensor) -> Tensor:
        return self.compute_outputs(images)["latent"]

    def compute_outputs(self, images: Tensor, *joint_positions: Tensor) -> dict[str, Tensor]:
        """The anomaly score is above 1 if the moving parts are not found."""
        features = self.detector(images).features
        outputs = self.head(features)
        absences = (-features[:, : self.moving_count, -1]).sigmoid()
        return {
            "latent": outputs[:, : self.latent_size],
            "anomaly_score": absences.mean(dim=1) / MAX_ABSENCE,
            "cues": outputs[:, self.latent_size :],
        }


def _create_block(
    input_size: int, output_size: int, kernel_size: int, stride: int = 1, dilation: int = 1
) -> list[nn.Module]:
    layer = nn.Conv2d(input_size, output_size, kernel_size, stride, dilation, dilation, bias=False)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return [layer, nn.BatchNorm2d(output_size), nn.ReLU(inplace=True)]
