"""LARP's objective: the encoder and the dynamics train together, for a predictable latent."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from larp_ros.export.world_model import WorldModel
from larp_ros.training.losses.prediction import compute_prediction_loss
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

PREDICTION_WEIGHT = 0.3
MAX_GRADIENT_RATIO = 2
"""Of the prediction error to the robust anchor. More would warp a latent that moves slowly."""
ANCHOR_TOLERANCE = 0.1
"""The distance from the reference below which the anchor is quadratic."""


class EncoderDynamicsLoss(Loss):
    """Prediction error, plus an anchor to the reference embedding against collapse and aliasing."""

    title = "encoder and dynamics"
    learning_rate = 4e-3
    batch_size = 32
    """Sequences."""

    def __init__(
        self,
        model: WorldModel,
        encoder: nn.Module,
        inputs: Tensor,
        embeddings: Tensor,
        sampler: SequenceSampler,
        augment: Callable[[Tensor], Tensor] | None = None,
        joint_positions: Tensor | None = None,
    ) -> None:
        """`encoder` is the model's, or its last layers. Each tensor has one row per frame."""
        super().__init__()
        self.dynamics = model.dynamics
        self.encoder = encoder
        self.inputs = inputs
        self.embeddings = embeddings
        self.sampler = sampler
        self.joint_positions = joint_positions
        self._augment = augment

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return [*self.dynamics.parameters(), *self.encoder.parameters()]

    def compute_loss(self) -> Tensor:
        indices = self.sampler.sample(self.batch_size)
        frame_indices, inverse = self.sampler.frame_indices[indices].unique(return_inverse=True)
        inputs = self.inputs[frame_indices]
        joints = [] if self.joint_positions is None else [self.joint_positions[frame_indices]]
        encoded = self.encoder(self._augment(inputs) if self._augment else inputs, *joints)
        earlier, later = encoded[inverse].unbind(dim=2)
        latents = torch.lerp(earlier, later, self.sampler.blend_weights[indices, None])
        prediction_loss = compute_prediction_loss(self.dynamics, latents, self.sampler, indices)
        return self.combine_losses(prediction_loss, encoded - self.embeddings[frame_indices])

    def combine_losses(self, prediction_loss: Tensor, anchor_errors: Tensor) -> Tensor:
        anchor_loss = (anchor_errors.square().sum(dim=1).mean() + ANCHOR_TOLERANCE**2).sqrt()
        return PREDICTION_WEIGHT * prediction_loss + anchor_loss


class RobustEncoderDynamicsLoss(EncoderDynamicsLoss):
    """For a reference with outliers, such as the frames in which a distractor misled it."""

    optimizer = "soap"

    def combine_losses(self, prediction_loss: Tensor, anchor_errors: Tensor) -> Tensor:
        anchor_loss = (anchor_errors.square() + ANCHOR_TOLERANCE**2).sqrt().sum(dim=1).mean()
        # This anchor's gradient is bounded, so an unbounded one would collapse a noisy latent.
        bounded_loss = prediction_loss / prediction_loss.detach().clamp(min=1)
        weight = (MAX_GRADIENT_RATIO * self.dynamics.acceleration_scale).clamp(
            max=PREDICTION_WEIGHT
        )
        return weight * bounded_loss + anchor_loss
