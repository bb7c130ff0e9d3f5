"""Trains the goal encoder to give the primary encoder's latent from images under other light."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.encoders.goal_encoder import GoalEncoder
from larp_ros.training.augmentation import disturb_scenes
from larp_ros.training.reference_embedding import encode_in_batches, select_even_indices
from larp_ros.training.trainer import Loss

BATCH_SIZE = 32
ERROR_TOLERANCE = 0.03
"""The latent error below which the loss is quadratic."""
CALIBRATION_SAMPLE_COUNT = 1500
TOLERANCE_QUANTILE = 0.75


class GoalDistillationLoss(Loss):
    title = "goal encoder"
    learning_rate = 8e-3
    optimizer = "soap"
    clean_count = 0
    """Frames of each batch that keep their light."""

    def __init__(self, encoder: GoalEncoder, frames: Tensor, latents: Tensor) -> None:
        """`latents` has the primary encoder's output for each frame."""
        super().__init__()
        self.goal_encoder = encoder
        self.frames = frames
        self.latents = latents

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def compute_loss(self) -> Tensor:
        indices = torch.randint(len(self.frames), (BATCH_SIZE,))
        backgrounds = self.goal_encoder.encoder.detectors.backgrounds
        clean, others = self.frames[indices].tensor_split([self.clean_count])
        images = torch.cat([clean, disturb_scenes(others, backgrounds, should_relight=True)])
        errors = self.goal_encoder(images) - self.latents[indices]
        return (errors.square() + ERROR_TOLERANCE**2).sqrt().sum(dim=1).mean()

    @torch.no_grad()
    def calibrate_tolerance(self) -> None:
        indices = select_even_indices(len(self.frames), CALIBRATION_SAMPLE_COUNT)
        errors = encode_in_batches(self.goal_encoder, self.frames[indices]) - self.latents[indices]
        self.goal_encoder.tolerance.copy_(errors.norm(dim=1).quantile(TOLERANCE_QUANTILE))
