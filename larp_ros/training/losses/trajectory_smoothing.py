"""Finds the latents and the parameters that agree best with both a recording and the dynamics."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.training.encoded_dataset import ActuatorFit
from larp_ros.training.losses.prediction import compute_prediction_errors
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

SMOOTHING_STEPS = 600
MAX_SEQUENCE_COUNT = 3000
"""Per update."""
DYNAMICS_WEIGHT = 25
"""Of a prediction error, relative to the same distance from an observed latent."""
OBSERVATION_TOLERANCE = 0.1
"""The distance from an observed latent beyond which it counts less and less, as an outlier."""
ERROR_TOLERANCE = 0.02
DYNAMICS_TOLERANCE = 0.006
"""Below these, the losses of an observation and of a prediction are quadratic."""
INITIAL_DEAD_BAND_LOGIT = -1.5
GAIN_DECAY = 0.05
"""A load and a gain may have the same effect, and then the load should explain it."""


class TrajectorySmoothingLoss(Loss):
    """Each frame's latent is a variable. The dynamics model is frozen."""

    learning_rate = 0.05

    def __init__(
        self,
        dynamics: SecondOrderDynamics,
        metadata: ModelMetadata,
        observed: Tensor,
        sampler: SequenceSampler,
        initial_parameters: Tensor,
    ) -> None:
        """`observed` has one latent per frame. `initial_parameters` are normalized."""
        super().__init__()
        self.dynamics = dynamics
        self.observed = observed
        self.sampler = sampler
        self.sequences = torch.cat([sampler.sequences, sampler.held_out_sequences])
        self.label_indices = sampler.label_indices
        self.latents = nn.Parameter(observed.clone())
        label_count = int(self.label_indices.max()) + 1
        self.parameter_logits = nn.Parameter(
            initial_parameters.clamp(-0.95, 0.95).atanh().repeat(label_count, 1)
        )
        self.log_gain = nn.Parameter(torch.zeros(()))
        self.dead_band_logit = nn.Parameter(torch.tensor(INITIAL_DEAD_BAND_LOGIT))
        self._metadata = metadata

    def compute_actuator(self) -> ActuatorFit:
        metadata = self._metadata
        return ActuatorFit(
            self.log_gain.exp().clamp(*metadata.gain_range),
            metadata.max_dead_band * self.dead_band_logit.sigmoid(),
        )

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return [self.latents, self.parameter_logits, self.log_gain, self.dead_band_logit]

    def compute_parameters(self) -> Tensor:
        """In their own units, with one row for each set of labels."""
        return self.dynamics.parameter_normalizer.denormalize(self.parameter_logits.tanh())

    def compute_loss(self) -> Tensor:
        sampler = self.sampler
        rows = torch.randperm(len(self.sequences))[:MAX_SEQUENCE_COUNT]
        indices = self.sequences[rows, : self.dynamics.history_length + 1].T
        latents = sampler.resample_latents(self.latents, indices)
        parameters = self.compute_parameters()[self.label_indices[indices[0]]]
        actions = self.compute_actuator().to_actions(
            sampler.actions[indices], self._metadata.command
        )
        errors = compute_prediction_errors(self.dynamics, latents, actions, parameters)
        weights = sampler.sample_weights[indices].amin(dim=0)[:, None]
        dynamics_loss = (weights * (errors.square() + DYNAMICS_TOLERANCE**2).sqrt()).mean()
        distances = ((self.latents - self.observed).square() + ERROR_TOLERANCE**2).sqrt()
        observation_loss = (
            OBSERVATION_TOLERANCE * (distances / OBSERVATION_TOLERANCE).log1p().mean()
        )
        return DYNAMICS_WEIGHT * dynamics_loss + observation_loss + GAIN_DECAY * self.log_gain**2
