"""Trains the dynamics model together with the state filter that control will use."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.export.world_model import WorldModel
from larp_ros.training.losses.prediction import (
    FILTERED_STEPS,
    compute_prediction_errors,
)
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

BATCH_SIZE = 96
SETTLING_STEPS = 2
"""At the start of a sequence, whose errors are not scored."""
OPEN_LOOP_STEPS = 12
SPEED_OFFSET = 0.3
"""The scale of a prediction error at rest, where that at the typical speed is 1 more."""
GAIN_LOGIT_SCALE = 3
"""Lets the gains learn faster than the network's weights."""


def compute_error_scales(dynamics: SecondOrderDynamics, deltas: Tensor) -> Tensor:
    """The relative size of a prediction error, which grows with the speed. The last axis is 1."""
    return SPEED_OFFSET + dynamics.normalize_velocity(deltas).square().mean(-1, keepdim=True).sqrt()


class FilteredPredictionLoss(Loss):
    """The prediction error method: filter the start of each sequence, and predict the rest.

    A velocity from two noisy latents would bias the model, and most where the commands were
    themselves a reaction to the motion.
    """

    title = "dynamics"
    learning_rate = 5e-3
    optimizer = "soap"

    def __init__(self, model: WorldModel, latents: Tensor, sampler: SequenceSampler) -> None:
        """`latents` has one row per control step."""
        super().__init__()
        self.dynamics = model.dynamics
        self.latents = latents
        self.sampler = sampler
        self.gain_logits = nn.Parameter(torch.full((2, latents.shape[1]), 0.3))

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def compute_gains(self) -> Tensor:
        """Alpha and beta for each latent dimension, shape (2, latent_size). Beta is the smaller."""
        return (GAIN_LOGIT_SCALE * self.gain_logits).sigmoid().cumprod(dim=0)

    def compute_loss(self) -> Tensor:
        indices = self.sampler.sample(BATCH_SIZE)
        inputs = self.sampler.get_model_inputs(indices)
        latents = self.latents[indices]
        errors = compute_prediction_errors(self.dynamics, latents, *inputs, self.compute_gains())
        errors = self.dynamics.normalize_errors(errors) * self._compute_weights(latents)
        # A Laplace likelihood with its own scale per step and dimension, so that none dominates.
        return (errors[SETTLING_STEPS:].square() + 1e-5).sqrt().mean(dim=1).log().mean()

    def _compute_weights(self, latents: Tensor) -> Tensor:
        """Of each predicted step, shape (horizon, batch, 1). Control needs precision near rest."""
        deltas = latents[self.dynamics.history_length - 1 :].diff(dim=0)
        scales = compute_error_scales(self.dynamics, deltas)
        # An open-loop error carries over from the fastest step before it.
        scales[FILTERED_STEPS:] = scales[FILTERED_STEPS:].cummax(dim=0).values
        return 1 / scales
