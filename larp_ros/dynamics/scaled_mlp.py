"""The default encoder's dynamics model."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import MotionState
from larp_ros.dynamics.second_order import (
    DIRECT_INPUT_SCALE,
    RESPONSE_HIDDEN_SIZE,
    SecondOrderDynamics,
)
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.layers import create_mlp

MIN_INPUT_STD = 0.02
MIN_SCALE_RATIO = 0.03
"""Of one dimension's scale to that of the whole latent."""


class ScaledMlpDynamics(SecondOrderDynamics):
    """Each latent dimension has its own scales, and the network has a linear skip connection.

    A servo's pose can accelerate 30 times faster than the ball that it moves. Under one scale,
    the ball's motion would be lost in the servo's error.

    An effort or a velocity acts mainly through a control-affine term. An MLP is inaccurate for
    commands that are stronger than most recorded ones, and a policy would exploit that error.
    """

    velocity_ratios: Tensor
    acceleration_ratios: Tensor
    """Per latent dimension, relative to `velocity_scale` and `acceleration_scale`."""
    input_mean: Tensor
    input_whitening: Tensor

    def __init__(self, metadata: ModelMetadata, encoder: Encoder) -> None:
        super().__init__(metadata, encoder)
        self.register_buffer("velocity_ratios", torch.ones(self.sizes.latent))
        self.register_buffer("acceleration_ratios", torch.ones(self.sizes.latent))
        feature_size = self.feature_size + self.count_extra_features()
        input_size = feature_size + self.sizes.deltas + self.conditioning_size
        self.network = create_mlp(input_size, metadata.training.width, self.sizes.latent)
        self.skip = nn.Linear(input_size, self.sizes.latent, bias=False)
        self.register_buffer("input_mean", torch.zeros(input_size))
        self.register_buffer("input_whitening", torch.eye(input_size))
        nn.init.zeros_(self.skip.weight)
        self.input_gains: nn.Sequential | None = None
        if not metadata.command.is_positional:
            gain_count = self.sizes.latent * self.conditioning_size
            self.input_gains = create_mlp(feature_size, RESPONSE_HIDDEN_SIZE, gain_count)

    def count_extra_features(self) -> int:
        """The columns that a subclass appends to the `features` of `predict_acceleration`."""
        return 0

    def predict_acceleration(
        self, state: MotionState[Tensor], features: Tensor, conditioning: list[Tensor]
    ) -> Tensor:
        deltas = self.split_deltas(state)
        motion = [self.normalize_velocity(deltas[0])]
        motion += [self.normalize_errors(newer - older) for newer, older in pairwise(deltas)]
        controls = torch.cat(conditioning, dim=1)
        direct_controls = DIRECT_INPUT_SCALE * controls if self.input_gains else controls
        inputs = torch.cat([features, *motion, direct_controls], dim=1)
        acceleration = self.network(inputs)
        acceleration = acceleration + self.skip((inputs - self.input_mean) @ self.input_whitening)
        if self.input_gains:
            gains = self.input_gains(features).unflatten(1, (self.sizes.latent, -1))
            acceleration = acceleration + (gains * controls[:, None]).sum(dim=2)
        return self.acceleration_ratios * acceleration

    @torch.no_grad()
    def fit_whitening(self, state: MotionState[Tensor], action: Tensor, parameters: Tensor) -> None:
        """Whiten the skip connection's inputs, from a sample of `forward`'s arguments.

        A servo's acceleration depends on the small difference between two correlated inputs.
        """
        inputs: list[Tensor] = []
        with self.network.register_forward_pre_hook(lambda _, values: inputs.extend(values)):
            self(state, action, parameters)
        variances, axes = torch.linalg.eigh(inputs[0].T.cov())
        self.input_mean.copy_(inputs[0].mean(dim=0))
        self.input_whitening.copy_(axes / (variances + MIN_INPUT_STD**2).sqrt() @ axes.T)

    def fit_scales(self, sequences: Tensor) -> None:
        super().fit_scales(sequences)
        for order, ratios in enumerate((self.velocity_ratios, self.acceleration_ratios), 1):
            differences = sequences.diff(n=order, dim=1)
            # The mean magnitude of a normal variable is 0.8 of its root mean square.
            scales = differences.abs().mean(dim=(0, 1)) / 0.8
            ratios.copy_((scales / differences.square().mean().sqrt()).clamp(min=MIN_SCALE_RATIO))

    def normalize_velocity(self, delta: Tensor) -> Tensor:
        return delta / (self.velocity_scale * self.velocity_ratios)

    def normalize_errors(self, errors: Tensor) -> Tensor:
        return errors / (self.acceleration_scale * self.acceleration_ratios)
