"""Regresses the physical parameters from one image."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.config.cues import Cue
from larp_ros.encoders.layers import RangeNormalizer, create_parameter_head
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

PARAMETER_HEAD_STEPS = 2000
BATCH_SIZE = 256
EVALUATION_BATCH_SIZE = 8192
MIN_EXPLAINED_VARIANCE = 0.95
"""For a property to count as a cue."""


class ParameterRegressionLoss(Loss):
    title = "cues"
    learning_rate = 1e-2

    def __init__(
        self, normalizer: RangeNormalizer, features: Tensor, sampler: SequenceSampler
    ) -> None:
        """`features` has the encoder's cue features for each control step."""
        super().__init__()
        self.features = features
        self.sampler = sampler
        self.targets = normalizer(sampler.properties)
        self.parameter_head = create_parameter_head(features.shape[1], self.targets.shape[1])

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameter_head.parameters()

    def compute_loss(self) -> Tensor:
        # On a log scale, the error of an invisible property cannot swamp that of a visible one.
        return (self._compute_squared_errors(BATCH_SIZE) + 1e-5).log().mean()

    @torch.no_grad()
    def select_cues(self, names: Iterable[str]) -> dict[str, Cue]:
        """Those of the properties `names` that one image determines."""
        errors = self._compute_squared_errors(EVALUATION_BATCH_SIZE)
        return {
            name: Cue(error=float(error.sqrt() / 2))
            for name, error, variance in zip(names, errors, self.targets.var(dim=0), strict=True)
            if error < (1 - MIN_EXPLAINED_VARIANCE) * variance
        }

    def _compute_squared_errors(self, count: int) -> Tensor:
        indices = self.sampler.sample(count)[0]
        errors = self.parameter_head(self.features[indices]) - self.targets[indices]
        return errors.square().mean(dim=0)
