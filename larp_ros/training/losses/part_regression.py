"""Trains the part encoder on randomized images, against what the silhouettes show."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.data.part_dataset import MOMENT_COUNT
from larp_ros.encoders.parts import CELL_SIZE, PartEncoder, PoseHead
from larp_ros.training.scene_synthesis import SceneSynthesizer
from larp_ros.training.trainer import Loss

BATCH_SIZE = 22
NOMINAL_BATCH_SIZE = 4
"""Further frames of the simulator as it is, so that the encoder is most precise there."""
HEAD_BATCH_SIZE = 256
HEATMAP_STD = 0.8
"""Of a heatmap's target, in cells."""
HEATMAP_WEIGHT = 0.12
VISIBILITY_WEIGHT = 0.1
MOMENT_WEIGHT = 6
MOMENT_TOLERANCE = 0.003
"""The error, in half images, below which its loss is quadratic."""
LATENT_TOLERANCE = 0.01
CUE_WEIGHT = 0.1


def compute_pose_loss(outputs: Tensor, targets: Tensor, latent_size: int) -> Tensor:
    """Of a `PoseHead`'s `outputs`. A row of NaN in `targets` does not count."""
    errors = (outputs - targets.nan_to_num()) * targets.isfinite()
    distances = (errors.square() + LATENT_TOLERANCE**2).sqrt().mean(dim=0)
    return distances[:latent_size].mean() + CUE_WEIGHT * distances[latent_size:].sum()


class PartRegressionLoss(Loss):
    """The heatmaps and the moments give the detector a far denser signal than the latent does."""

    title = "part encoder"
    learning_rate = 1.2e-2
    optimizer = "soap"

    def __init__(
        self,
        encoder: PartEncoder,
        synthesizer: SceneSynthesizer,
        frames: Tensor,
        moments: Tensor,
        targets: Tensor,
    ) -> None:
        """`moments` and the head's `targets` have one row for each of the nominal `frames`."""
        super().__init__()
        self.encoder = encoder
        self.synthesizer = synthesizer
        self.frames = frames
        self.moments = moments
        self.targets = targets
        self._heatmap_std = HEATMAP_STD * 2 * CELL_SIZE / synthesizer.foregrounds.shape[1]

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.encoder.parameters()

    def compute_loss(self) -> Tensor:
        all_indices = torch.randint(len(self.targets), (BATCH_SIZE + NOMINAL_BATCH_SIZE,))
        indices, nominal_indices = all_indices.split(BATCH_SIZE)
        images = torch.cat([self.synthesizer.create_images(indices), self.frames[nominal_indices]])
        detector = self.encoder.detector
        detection = detector(images)
        features, log_heatmaps = (each[:BATCH_SIZE] for each in detection)
        moments = self.moments[indices, :, :MOMENT_COUNT]
        is_visible = self.moments[indices, :, -1]
        distances = torch.cdist(moments[..., :2], detector.cell_coordinates) / self._heatmap_std
        cross_entropies = -((-distances.square() / 2).softmax(dim=2) * log_heatmaps).sum(dim=2)
        squared_errors = (features[..., :MOMENT_COUNT] - moments).square().sum(dim=2)
        moment_errors = (squared_errors + MOMENT_TOLERANCE**2).sqrt()
        part_losses = HEATMAP_WEIGHT * cross_entropies + MOMENT_WEIGHT * moment_errors
        visibility_loss = functional.binary_cross_entropy_with_logits(features[..., -1], is_visible)
        outputs = self.encoder.head(detection.features)
        return (
            (is_visible * part_losses).mean()
            + VISIBILITY_WEIGHT * visibility_loss
            + compute_pose_loss(outputs, self.targets[all_indices], self.encoder.latent_size)
        )


class PoseHeadLoss(Loss):
    """Refines the head on the finished detector's features, which allows far larger batches."""

    title = "pose head"
    learning_rate = 3e-3
    optimizer = "soap"

    def __init__(self, head: PoseHead, features: Tensor, targets: Tensor, latent_size: int) -> None:
        super().__init__()
        self.head = head
        self.features = features
        self.targets = targets
        self._latent_size = latent_size

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.head.parameters()

    def compute_loss(self) -> Tensor:
        indices = torch.randint(len(self.targets), (HEAD_BATCH_SIZE,))
        outputs = self.head(self.features[indices])
        return compute_pose_loss(outputs, self.targets[indices], self._latent_size)
